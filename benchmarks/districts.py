"""python -m benchmarks.districts [--held-out] [--only NAME...] [--verbose]"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.detection.runs import DATA, Table, be_verbose, log, read
from monitor.config import read_meters
from monitor.districts.book import Book
from monitor.domain.districts import Figure
from monitor.domain.meters import Meter, Quantity
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.engine.local_time import to_local
from monitor.network import open_estimator
from simulators.leaks import Leak
from simulators.simulation import START
from simulators.town import generate_town

STEP_DAYS, GROWTH_DAYS = 45, 243
_AFTER = 10  # days that are run past a leak's end


@dataclass(frozen=True)
class Laid:
    """A leak that is added to one real inflow."""

    column: int
    day: int  # counted from the data's first
    size: float  # L/s, in full
    grows: bool

    @property
    def end(self) -> int:
        return self.day + (GROWTH_DAYS if self.grows else STEP_DAYS)

    def flow(self, table: Table) -> np.ndarray:
        days = (table.time - table.time[0]) / DAY - self.day - 0.5  # it begins at noon
        return self.size * (
            np.clip(days / GROWTH_DAYS, 0, 1) if self.grows else (days >= 0) & (days < STEP_DAYS)
        )

    def onto(self, table: Table) -> Table:
        values = table.values.copy()
        values[:, self.column] += self.flow(table)
        return replace(table, values=values).rows(slice(24 * (self.end + _AFTER)))


def inflows() -> Table:
    return read("exports/InflowData.xlsx", timezone="Europe/Rome")


def leaks(table: Table, grows: bool, held_out: bool) -> Iterator[Laid]:
    """Development has the odd districts until March 2022. The even ones, and later dates, are held out."""
    night = account(table)[:, Figure.NIGHT_FLOW]
    for column in range(len(table.meters)):
        for day in range(75, len(night) - Laid(0, 0, 0, grows).end - _AFTER, 95 if grows else 60):
            before = night[day - 28 : day, column]
            laid = Laid(column, day, (0.6 if grows else 0.3) * np.nanmedian(before), grows)
            developed = column % 2 == 0 and laid.end <= 450
            unseen = column % 2 == 1 or day > 450
            if unseen if held_out else developed:
                yield laid


def account(table: Table, book: Book | None = None) -> np.ndarray:
    """Days by figures by districts, in L/s. No gap is filled, as there is no baseline to give estimates."""
    book = book or Book(table.meters, Settings(table.step, DAY, holidays="IT"), {})
    values, local = (
        table.values * [m.to_si for m in table.meters],
        to_local(table.time, ZoneInfo(table.timezone)),
    )
    days = book.add(table.time, local, values, values * np.nan, np.zeros(len(table.meters), bool))
    return 1000 * days.figures.astype(float)


def share(passed: list[bool]) -> str:
    return f"{np.mean(passed):.0%}"


def _seen(table: Table, laid: Laid) -> np.ndarray:
    """The district's leakage from the leak's first day, above that of the week before, in leaks."""
    leakage = account(laid.onto(table))[:, Figure.LEAKAGE, laid.column]
    before = leakage[: laid.day][np.isfinite(leakage[: laid.day])][-7:]
    return (leakage[laid.day :] - np.median(before)) / laid.size


def _first(days: np.ndarray) -> int:
    return int(np.argmax(np.append(days, True)))


def steps(held_out: bool) -> str:
    table, results = inflows(), []
    for laid in leaks(table, False, held_out):
        seen = _seen(table, laid)
        size, last = np.nanmedian(seen[4:STEP_DAYS]), np.nanmedian(seen[STEP_DAYS - 14 : STEP_DAYS])
        shows, goes = _first(seen > 0.5), _first(seen[STEP_DAYS:] < last - 0.5)
        results.append((shows < 4, abs(size - 1) <= 0.35, goes < 5))
        log.info(
            "  %s, day %d: after %d, size %.2f, gone after %d",
            table.tags[laid.column],
            laid.day,
            shows,
            size,
            goes,
        )
    shown, sized, gone = map(share, zip(*results, strict=True))
    return f"{len(results)} leaks: {shown} show within 4 days, {sized} within 35%, {gone} go within 5 days"


def growth(held_out: bool) -> str:
    table, results = inflows(), []
    clean, end = account(table)[:, Figure.LEAKAGE], slice(GROWTH_DAYS, None)
    for laid in leaks(table, True, held_out):
        spoiled = account(laid.onto(table))[laid.end :, :, laid.column]
        added = np.nanmedian(spoiled[:, Figure.LEAKAGE] - clean[laid.end :][:_AFTER, laid.column]) / laid.size
        seen, sure = np.nanmedian(_seen(table, laid)[end]), np.nanmedian(spoiled[:, Figure.LOWER]) / laid.size
        results.append((abs(added - 1) <= 0.25, abs(seen - 1) <= 0.25, sure > 0))
        log.info(
            "  %s, day %d: added %.2f, seen %.2f, lower %.2f",
            table.tags[laid.column],
            laid.day,
            added,
            seen,
            sure,
        )
    added, seen, sure = map(share, zip(*results, strict=True))
    return (
        f"{len(results)} leaks: within a quarter in {added} against the unspoiled data, and in {seen} against"
        f" the week before it began; lower bound above zero in {sure}"
    )


def steadiness(held_out: bool) -> str:
    """How far each figure moves in a fortnight on the unspoiled data, nine times in ten."""
    figures = account(inflows())[slice(None) if held_out else slice(450), :, int(held_out) :: 2]
    night = np.nanmedian(figures[:, Figure.NIGHT_FLOW], axis=0)
    moves = (
        np.nanquantile(np.abs(figures[14:, at] - figures[:-14, at]) / night, 0.9, axis=0).mean()
        for at in (Figure.NIGHT_FLOW, Figure.LEAKAGE)
    )
    return "night flow moves by {:.1%} of itself, and leakage by {:.1%} of it".format(*moves)


def towns(held_out: bool) -> str:
    """Districts come from the model. One leak is there from the start, and another opens after a month."""
    inside, errors = [], []
    for seed in range(301, 307) if held_out else range(1, 4):
        town, rng = generate_town(seed, meters=30), np.random.default_rng(seed)
        with TemporaryDirectory() as folder:
            town.write_inp(path := Path(folder) / "town.inp")
            layout = open_estimator(path, town.meters).layout
        served = [name for name, node in town.nodes.items() if node.district]
        holes = [Leak(str(rng.choice(served)), rng.uniform(1, 3), START + day * DAY) for day in (0, 30)]
        run = town.simulation(step=15 * MINUTE, leaks=holes).run(60 * DAY)
        book = Book(town.meters, Settings(15 * MINUTE, DAY), {}, layout)
        figures = account(Table(town.meters, run.time, run.readings, 15 * MINUTE), book)
        parts = [layout.districts[layout.node_district[layout.nodes.index(hole.node)]] for hole in holes]
        for at, district in enumerate(book.accounts.districts):
            true = run.leaks.reshape(60, -1, 2).mean(1) @ [part in district.parts for part in parts]
            leakage, lower, upper = figures[:, [Figure.LEAKAGE, Figure.LOWER, Figure.UPPER], at].T
            inside += ((lower <= true) & (true <= upper))[np.isfinite(leakage)].tolist()
            if parts[1] in district.parts:
                errors.append(
                    np.mean(leakage[37:]) - np.mean(leakage[14:30]) - (true[37:].mean() - true[:30].mean())
                )
                errors[-1] /= run.leaks[-96:, 1].mean()
            last = (f"{each[-1]:.2f}" for each in (true, leakage, lower, upper))
            log.info("  town %d, %s: %s L/s, as %s (%s to %s)", seed, district.name, *last)
    worst = np.abs(errors).max()
    return f"bounds hold on {share(inside)} of {len(inside)} days; new leaks are out by {worst:.0%} at most"


def ltown(_: bool) -> str:
    """The two districts of its model together, against the official flows of its 23 leaks."""
    table = read("ltown/rebuilt/readings.csv.gz")
    listed = {meter.tag: meter for meter in read_meters(DATA / "ltown/rebuilt/meters.csv")}
    table = replace(table, meters=[listed[tag] for tag in table.tags])
    layout = open_estimator(next((DATA / "ltown").glob("*.inp")), table.meters).layout
    figures = account(table, Book(table.meters, Settings(table.step, DAY), {}, layout)).sum(2)
    true = read("ltown/leak_flows.csv.gz").values.sum(1).reshape(len(figures), -1).mean(1) / 3.6
    leakage, lower, upper = figures[:, [Figure.LEAKAGE, Figure.LOWER, Figure.UPPER]].T
    return (
        f"bounds hold on {((lower <= true) & (true <= upper)).sum()} of {len(true)} days; correlation"
        f" {np.corrcoef(leakage, true)[0, 1]:.2f}; {leakage.mean():.1f} L/s on average for {true.mean():.1f}"
    )


def speed(_: bool, count: int = 1000, days: int = 60) -> str:
    """Each district has two inlets and a pressure."""
    meters = [
        Meter(f"{quantity}{number}-{at}", quantity, into=f"D{number}")
        for number in range(count)
        for at, quantity in enumerate((Quantity.FLOW, Quantity.FLOW, Quantity.PRESSURE))
    ]
    rows, settings = np.arange(24 * days), Settings(HOUR, DAY)
    values = (2 + np.sin(rows * np.pi / 12))[:, None] * np.random.default_rng(0).normal(
        1, 0.03, (len(rows), len(meters))
    )
    table = Table(meters, START + rows * HOUR, values * np.tile([0.01, 0.01, 2e5], count), HOUR)
    book = Book(meters, settings, {})
    account(table.rows(slice(24)), book)
    began = time.process_time()
    account(table.rows(slice(24, None)), book)
    each = (time.process_time() - began) / (days - 1)
    return f"{1000 * each:.0f} ms a day for {count:,} districts"


def main(usage: str, *measures: Callable[[bool], str]) -> None:
    rows = {each.__name__: each for each in measures}
    parser = argparse.ArgumentParser(usage=usage)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--only", nargs="+", choices=rows)
    parser.add_argument("--verbose", action="store_true", help="list each case")
    options = parser.parse_args()
    if options.verbose:
        be_verbose()
    with threadpool_limits(1):
        for name in options.only or rows:
            print(f"| {name} | {rows[name](options.held_out)} |", flush=True)


if __name__ == "__main__":
    main(__doc__, steps, growth, steadiness, towns, ltown, speed)
