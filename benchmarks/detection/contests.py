"""BATADAL and SKAB, scored by their own rules, for any detector that turns a table into alarms."""

import csv
from collections.abc import Callable

import numpy as np

from benchmarks.detection.runs import DATA, Table, instant, new_engine, read, run
from monitor.domain.arrays import Bools

Detect = Callable[[Table, int], Bools]  # given the number of rows to learn from
_SKAB_LEARNING = 400


def mainswatch(table: Table, learning: int) -> Bools:
    return run(table, new_engine(table, int(table.time[learning - 1]))).alarm


def batadal(detect: Detect = mainswatch) -> str:
    clean, attacked = (f"batadal/BATADAL_dataset0{number}.csv" for number in (3, 4))
    table, learning = read(clean, attacked, ignore=["ATT_FLAG"]), len(read(clean).time)
    time, alarm = table.time[learning:], detect(table, learning)[learning:]
    with (DATA / "batadal/attacks.csv").open(encoding="utf-8") as file:
        spans = [(instant(row["start"]), instant(row["end_inclusive"])) for row in csv.DictReader(file)]
    attacks = [(time >= start) & (time <= end) for start, end in spans]
    found, truth = [alarm[attack].any() for attack in attacks], np.any(attacks, axis=0)
    delay = np.mean([np.argmax(np.append(alarm[attack], True)) / attack.sum() for attack in attacks])
    score = (1 - delay + (alarm[truth].mean() + (~alarm[~truth]).mean()) / 2) / 2
    runs = np.flatnonzero(np.diff(alarm, prepend=False, append=False)).reshape(-1, 2)
    false = sum(not truth[a:b].any() for a, b in runs)
    return f"S {score:.4f}, {sum(found)} of {len(found)} found, {false} false"


def skab(detect: Detect = mainswatch) -> str:
    alarms, labels = [], []
    for path in sorted(DATA.glob("skab/*/*.csv")):
        table, labelled = read(str(path), ignore=["anomaly", "changepoint"]), read(str(path))
        alarms.append(detect(table, _SKAB_LEARNING)[_SKAB_LEARNING:])
        labels.append(labelled.values[_SKAB_LEARNING:, labelled.tags.index("anomaly")] > 0)
    alarm, truth = np.concatenate(alarms), np.concatenate(labels)
    return f"F1 {2 * (alarm & truth).sum() / (alarm.sum() + truth.sum()):.3f}, FAR {alarm[~truth].mean():.1%}"
