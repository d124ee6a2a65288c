"""BATADAL and SKAB, scored by their own rules, for any detector that turns a table into alarms."""

import csv
from collections.abc import Callable

import numpy as np

from benchmarks.detection.runs import DATA, Outcome, Table, instant, log, new_engine, read, run, show
from monitor.domain.arrays import Bools
from monitor.domain.findings import Event
from monitor.domain.times import HOUR

Detect = Callable[[Table, int], Bools]  # given the number of rows to learn from
_SKAB_LEARNING = 400


def mainswatch(table: Table, learning: int) -> Bools:
    return _judge(table, learning).alarm


def _judge(table: Table, learning: int) -> Outcome:
    outcome = run(table, new_engine(table, int(table.time[learning - 1])))
    show(outcome.events)
    return outcome


def batadal(detect: Detect | None = None) -> str:
    """With no other detector, it also tells how the events ended."""
    clean, attacked = (f"batadal/BATADAL_dataset0{number}.csv" for number in (3, 4))
    table, learning = read(clean, attacked, ignore=["ATT_FLAG"]), len(read(clean).time)
    with (DATA / "batadal/attacks.csv").open(encoding="utf-8") as file:
        spans = [(instant(row["start"]), instant(row["end_inclusive"])) for row in csv.DictReader(file)]
    if detect:
        alarm, endings = detect(table, learning), ""
    else:
        outcome = _judge(table, learning)
        alarm, endings = outcome.alarm, _endings(outcome.events, spans)
    time, alarm = table.time[learning:], alarm[learning:]
    attacks = [(time >= start) & (time <= end) for start, end in spans]
    found, truth = [alarm[attack].any() for attack in attacks], np.any(attacks, axis=0)
    delay = np.mean([np.argmax(np.append(alarm[attack], True)) / attack.sum() for attack in attacks])
    score = (1 - delay + (alarm[truth].mean() + (~alarm[~truth]).mean()) / 2) / 2
    runs = np.flatnonzero(np.diff(alarm, prepend=False, append=False)).reshape(-1, 2)
    false = sum(not truth[a:b].any() for a, b in runs)
    return f"S {score:.4f}, {sum(found)} of {len(found)} found, {false} false{endings}"


def _endings(events: list[Event], spans: list[tuple[int, int]]) -> str:
    """In hours from the first row after each attack, for the last of the events open during it."""
    cleared, ended = [], []
    for start, last in spans:
        own = [event for event in events if event.raised <= last and (event.cleared or last) > start]
        cleared.append(_latest([event.cleared for event in own], last + HOUR))
        ended.append(_latest([event.finding.end for event in own], last + HOUR))
    return f"; cleared {' '.join(cleared)} h, end {' '.join(ended)} h"


def _latest(times: list[int | None], since: int) -> str:
    known = [time for time in times if time is not None]
    return f"{(max(known) - since) / HOUR:+.0f}" if known and len(known) == len(times) else "none"


def skab(detect: Detect = mainswatch) -> str:
    alarms, labels = [], []
    for path in sorted(DATA.glob("skab/*/*.csv")):
        table, labelled = read(str(path), ignore=["anomaly", "changepoint"]), read(str(path))
        log.info("  %s", path.relative_to(DATA))
        alarms.append(detect(table, _SKAB_LEARNING)[_SKAB_LEARNING:])
        labels.append(labelled.values[_SKAB_LEARNING:, labelled.tags.index("anomaly")] > 0)
    alarm, truth = np.concatenate(alarms), np.concatenate(labels)
    return f"F1 {2 * (alarm & truth).sum() / (alarm.sum() + truth.sum()):.3f}, FAR {alarm[~truth].mean():.1%}"
