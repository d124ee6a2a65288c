"""What the commands that work through files share: the process's set-up, and a bar of progress."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def work_alone() -> None:
    """The matrices and the pieces of files are small, so a second thread costs more than it saves."""
    if "numpy" in sys.modules:  # the libraries have started their threads already
        return
    for threads in ("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(threads, "1")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives the function that takes the share done. Only a terminal shows it."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda done: bar.update(task, completed=done)
