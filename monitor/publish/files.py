"""A command's results reach their folder together, once all are whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.domain.errors import InputError


def spare_inputs(inputs: Iterable[Path | None], folder: Path, names: Iterable[str]) -> None:
    """Raises InputError if one of the results would take an input's place."""
    results = [folder / name for name in names if os.path.exists(folder / name)]  # noqa: PTH110
    for path in inputs:
        if path and os.path.exists(path) and any(map(path.samefile, results)):  # noqa: PTH110
            raise InputError("the results would overwrite this file: choose another --out", path)


@contextmanager
def drafts_for(folder: Path) -> Iterator[Path]:
    """Gives the folder to write in. A run that fails or is stopped leaves an earlier one's files alone."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="unfinished-", dir=folder) as name:
            yield Path(name)
            for draft in list(Path(name).iterdir()):
                draft.replace(folder / draft.name)
    except OSError as error:
        problem = f"cannot write the results ({error.strerror or error}): make room, or choose another --out"
        raise InputError(problem, folder) from error
