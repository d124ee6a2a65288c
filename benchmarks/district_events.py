"""python -m benchmarks.district_events [--held-out] [--only NAME...] [--verbose]

The whole engine on the real inflows. Several districts have a leak in each run, at different times.
Development scores the odd districts, and `--held-out` the even.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.detection.runs import Table, describe, log, new_engine, run
from benchmarks.districts import GROWTH_DAYS, STEP_DAYS, Laid, account, inflows, main, share
from monitor.domain.calendar import Calendar
from monitor.domain.districts import Figure
from monitor.domain.findings import Event, Kind
from monitor.domain.times import DAY, HOUR

_TABLE = cache(inflows)


def changes_of(table: Table) -> list[Event]:
    return run(table, new_engine(table)).changes


def _latest(changes: Sequence[Event]) -> list[Event]:
    return list({event.id: event for event in changes}.values())


def _lay(days: dict[int, Sequence[int]], grows: bool) -> tuple[list[Laid], list[Event]]:
    table = _TABLE()
    night, values = account(table)[:, Figure.NIGHT_FLOW], table.values.copy()
    laid = [
        Laid(column, day, (0.6 if grows else 0.3) * np.nanmedian(night[day - 28 : day, column]), grows)
        for column, starts in days.items()
        for day in starts
    ]
    for each in laid:
        values[:, each.column] += each.flow(table)
    return laid, changes_of(replace(table, values=values))


def _time(day: float) -> int:
    return int(_TABLE().time[0] + (day + 0.5) * DAY)


def steps(held_out: bool) -> str:
    """An event is the leak's if it is on its inlet, and begins within three days of its start or end."""
    results, columns = [], range(int(held_out), 10, 2)
    for first in (75, 135):
        laid, changes = _lay({at: range(first + 12 * at, 760, 120) for at in columns}, False)
        for leak in laid:
            tag, start, end = _TABLE().tags[leak.column], _time(leak.day), _time(leak.day + STEP_DAYS)
            own = [
                event
                for event in _latest(changes)
                if event.finding.meters[0] == tag
                and event.raised >= start
                and min(abs(event.finding.start - each) for each in (start, end)) <= 3 * DAY
            ]
            leaks = [e for e in own if e.finding.kind is Kind.LEAK and e.raised < end]
            best = max(leaks, key=lambda event: (event.cleared or np.inf) - event.raised, default=None)
            passed = (
                bool(best) and len(own) == 1,
                bool(best) and best.raised - start <= 4 * DAY,
                bool(best) and 0 <= (best.cleared or 0) - end <= 5 * DAY,
                bool(best) and abs(best.finding.size / leak.size - 1) <= 0.35,
            )
            results.append((*passed, all(passed)))
            if not all(passed):
                log.info("  %s, day %d, %.2f L/s: %s", tag, leak.day, leak.size, passed)
                for event in own:
                    log.info(
                        "    %s", describe(event, *[lambda at, start=start: f"{(at - start) / DAY:.1f}"] * 2)
                    )
    one, raised, cleared, sized, every = map(share, zip(*results, strict=True))
    return (
        f"{len(results)} leaks: {one} one event, {raised} raised within 4 days, {cleared} cleared within 5,"
        f" {sized} sized within 35%; {every} all four"
    )


def growth(held_out: bool) -> str:
    """A leak raised since it began is open from when it reaches 40% of night flow until it is full."""
    results, columns = [], range(int(held_out), 10, 2)
    for turn in (0, 1):
        laid, changes = _lay({at: [75 + 115 * ((at // 2 + 2 * turn) % 5)] for at in columns}, True)
        for leak in laid:
            tag, start = _TABLE().tags[leak.column], _time(leak.day)
            due, end = _time(leak.day + GROWTH_DAYS * 2 / 3), _time(leak.end)
            own = [e for e in _latest(changes) if e.finding.meters[0] == tag and e.finding.kind is Kind.LEAK]
            lasting = [e for e in own if e.raised <= end and (e.cleared or np.inf) > end]
            new = [event for event in lasting if event.raised > start]
            results.append(tuple(any(event.raised <= due for event in each) for each in (new, lasting)))
            log.info("  %s, day %d, %.2f L/s: %s", tag, leak.day, leak.size, results[-1])
            for event in lasting:
                log.info(
                    "    %s", describe(event, *[lambda at, start=start: f"{(at - start) / DAY:.0f}"] * 2)
                )
    new, lasting = map(share, zip(*results, strict=True))
    return f"{len(results)} leaks: {new} raised by 40% and still open; {lasting} counting earlier ones"


def unspoiled(_: bool) -> str:
    table, calendar = _TABLE(), Calendar("IT")
    events = _latest(changes_of(table))
    rates = (
        np.array([*Counter(event.finding.meters[0] for event in events).values()])
        * 365
        * DAY
        / np.ptp(table.time)
    )
    festive = [
        event
        for event in events
        if calendar.is_holiday((event.raised + HOUR) // DAY)
        and (event.cleared or np.inf) - event.raised < 3 * DAY
    ]
    for event in sorted(events, key=lambda event: event.finding.meters[0]):
        log.info("    %s%s", describe(event), " (holiday)" * (event in festive))
    return (
        f"{rates.sum() / len(table.meters):.1f} events a district-year (worst {rates.max():.1f}),"
        f" {len(festive)} short ones raised on holidays"
    )


def transfers(held_out: bool) -> str:
    """For a month, a third of the smaller district's flow is fed through the other's meter."""
    table, laid = _TABLE(), []
    values, columns = table.values.copy(), list(range(int(held_out), 10, 2))
    for number, day in enumerate(range(80, 780, 70)):
        pair = columns[number % 5], columns[(number + 1 + number // 5) % 5]
        giver, taker = sorted(pair, key=lambda column: np.nanmean(table.values[:, column]))
        moved = (
            np.nan_to_num(table.values[:, giver])
            / 3
            * (table.time >= _time(day))
            * (table.time < _time(day + 30))
        )
        values[:, giver], values[:, taker] = values[:, giver] - moved, values[:, taker] + moved
        laid.append((_time(day), {table.tags[each] for each in pair}))
    events = [e for e in _latest(changes_of(replace(table, values=values))) if e.finding.kind == "transfer"]
    for event in events:
        log.info("    %s", describe(event))
    named = sum(
        any({*e.finding.meters} == tags and 0 <= e.raised - at <= 5 * DAY for e in events)
        for at, tags in laid
    )
    wrong = sum(all({*event.finding.meters} != tags for _, tags in laid) for event in events)
    return f"{named} of {len(laid)} named within 5 days, and {wrong} between other districts"


if __name__ == "__main__":
    main(__doc__, steps, growth, unspoiled, transfers)
