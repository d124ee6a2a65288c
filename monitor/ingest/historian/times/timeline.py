"""From rows in a file's order to runs in order of time: direction, the repeated hour and wild stamps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.domain.arrays import Floats, Ints
from monitor.domain.times import HOUR, MINUTE
from monitor.ingest.historian.runs import Run, Shelf, merge
from monitor.ingest.historian.times.clocks import Times
from monitor.ingest.historian.times.stray_stamps import Instants, Steps

_COMPARED_CELLS = 200_000  # at a time
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, slots=True)
class Placed:
    runs: list[Run]  # in the order that they were logged
    wild: Ints  # lines whose time is far from those around it
    repeated: Ints  # lines whose series has that time already


class Timeline:
    """Takes the rows of one time column, a piece at a time."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._instants, self._steps = Instants(), Steps(shelf)
        self._pieces: list[Run] = []  # as they were saved, which may be in no order
        self._twice: list[pl.DataFrame] = []  # the rows of autumn's repeated hour
        self._rows = 0

    def add(self, line: Ints, times: Times, series: Ints, values: Floats) -> None:
        """The repeated hour is taken as the first of the two, until the file's direction is known."""
        if not len(time := times.early):
            return
        if len(twice := np.flatnonzero(time != times.late)):
            columns = {"line": line, "clock": time, "late": times.late, "series": series}
            self._twice.append(
                pl.DataFrame(
                    {"row": self._rows + twice} | {name: each[twice] for name, each in columns.items()}
                )
            )
        self._rows += len(time)
        series = series.astype(np.min_scalar_type(series.max()))  # which sorts far quicker
        self._instants.add(time)
        self._steps.add(line, time, series)
        self._pieces.append(Run.put(self._shelf, line, time, series, values))

    def finish(self) -> Placed:
        way = slice(None, None, -1 if self._steps.newest_first else 1)
        second, late = self._second_hour()
        far = self._instants.far
        lone, strays = (self._instants.lone(far), self._steps.strays(far)) if far else (_NONE, _NONE)
        runs, wild = [], [_NONE]
        for piece in self._pieces[way]:
            line, time = piece.line[:], piece.time[:].copy()
            moved = slice(*second.searchsorted([line[0], line[-1] + 1]))
            time[line.searchsorted(second[moved])] = late[moved]
            kept = np.arange(len(line))[way]
            if (
                far
                and (
                    astray := np.isin(time, lone) | np.isin(line, strays) | self._instants.never_set(time)
                ).any()
            ):
                wild.append(line[astray])
                kept = kept[~astray[way]]
            kept = kept[np.argsort(time[kept], kind="stable")]
            if not len(second[moved]) and np.array_equal(kept, np.arange(len(line))):
                runs.append(piece)
            elif len(kept):
                runs.append(
                    Run.put(self._shelf, line[kept], time[kept], piece.series[:][kept], piece.values[:][kept])
                )
        return Placed(runs, np.concatenate(wild), _repeated(runs))

    def _second_hour(self) -> tuple[Ints, Ints]:
        """The lines that belong to the second of the two hours, in order, and their instants."""
        if not self._twice:
            return _NONE, _NONE
        twice, step = (
            pl.concat(self._twice).sort("row", descending=self._steps.newest_first),
            pl.col("clock").diff(),
        )
        night = ((pl.col("row").diff().abs() > 1) | (step.abs() > 3 * HOUR)).fill_null(True).cum_sum()
        # The repeated hour starts where the clock goes back or, in a file sorted by it, at each repeat.
        went_back = (step < -5 * MINUTE).fill_null(False).cum_max()
        repeat = ~pl.struct("series", "clock").is_first_distinct()
        is_second = pl.when(went_back.any()).then(went_back).otherwise(repeat).over("night")
        second = twice.with_columns(night=night).filter(is_second).sort("line")
        return second["line"].to_numpy(), second["late"].to_numpy()


def _repeated(runs: list[Run]) -> Ints:
    found = [_NONE]
    for taken, _ in merge(runs, _COMPARED_CELLS):
        time = np.concatenate([runs[at].time[rows] for at, rows in taken])
        series = np.concatenate([runs[at].series[rows] for at, rows in taken])
        order = np.argsort(time, kind="stable")
        # Each instant's rows are few and together, so these keys are nearly sorted already.
        keys = (
            np.cumsum(np.diff(time[order], prepend=time.min()) > 0) * (int(series.max()) + 1) + series[order]
        )
        within = np.argsort(keys, kind="stable")
        if (again := np.diff(keys[within]) == 0).any():
            found.append(
                np.concatenate([runs[at].line[rows] for at, rows in taken])[order[within[1:][again]]]
            )
    return np.concatenate(found)
