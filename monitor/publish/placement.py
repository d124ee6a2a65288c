"""Where to put new meters, as a CSV file."""

import csv
from pathlib import Path

from monitor.domain.errors import InputError
from monitor.network.placement import Placement
from monitor.publish.files import as_text


def write_placement(placement: Placement, folder: Path) -> Path:
    path = folder / "placement.csv"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(("rank", "element", "quantity", "rms_before", "rms_after"))
            writer.writerows(
                (
                    rank,
                    as_text(choice.element),
                    choice.quantity,
                    f"{choice.rms_before:.6g}",
                    f"{choice.rms_after:.6g}",
                )
                for rank, choice in enumerate(placement.best, 1)
            )
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror}): choose another --out", path) from error
    return path
