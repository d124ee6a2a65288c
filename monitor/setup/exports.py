"""Surveys historian files, and joins their columns to the live signals."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from monitor.domain.wording import name_some
from monitor.ingest.historian import History
from monitor.setup.survey import FoundSource, Signal, Survey
from monitor.tables.names import fold

_STAND_IN = FoundSource("loggers", "mqtt", {"url": "mqtt://127.0.0.1:1883", "topics": ["scada/#"]})


def survey_history(survey: Survey, history: History) -> None:
    """Call after the live surveys, if there are any."""
    columns = _columns(history)
    numeric = {column.column for column in columns}
    if wordy := [tag for tag in history.tags if tag not in numeric]:
        survey.notes.append(f"left out, as they never hold a number: the columns {name_some(wordy, 5)}")
    if not survey.sources:
        stand_in(survey, columns)
        return
    known_as: dict[str, set[int]] = defaultdict(set)
    for at, signal in enumerate(survey.signals):
        ends = ("".join(signal.path[start:]) for start in range(len(signal.path)))
        for name in (*ends, re.sub(r"^ns[^;]*;s=", "", signal.address)):
            known_as[fold(name)].add(at)
    unmatched = []
    for column in columns:
        at, *others = known_as.get(fold(column.column), {-1})
        if at < 0 or others or survey.signals[at].column:
            unmatched.append(column.column)
        else:
            live = survey.signals[at]
            survey.signals[at] = replace(live, column=column.column, unit=live.unit or column.unit)
    if unmatched:
        survey.notes.append(
            f"left out, as no one live signal has that name: the columns {name_some(unmatched, 5)}"
        )


def stand_in(survey: Survey, signals: list[Signal]) -> None:
    """With no live source to go by, the site gets one to correct."""
    taken: set[str] = set()
    for signal in signals:
        topic = "scada/" + re.sub(r"[+#\s]", "_", "/".join(signal.path))
        while topic in taken:
            topic += "_"
        taken.add(topic)
        survey.signals.append(replace(signal, source=_STAND_IN.name, address=topic))
    survey.sources.append(_STAND_IN)
    survey.notes.append("the source and the addresses are examples: put your own in before `run`")


def _columns(history: History) -> list[Signal]:
    """Those that hold a number. One that holds only 0 and 1, and both, is a boolean."""
    seen = np.zeros((3, len(history.tags)), bool)
    for batch in history.batches():
        value = batch.value
        for flags, which in zip(seen, (value == 0, value == 1, (value != 0) & (value != 1)), strict=True):
            flags[batch.meter[which & np.isfinite(value)]] = True
    zero, one, other = seen
    return [
        Signal((tag,), unit=unit, boolean=bool(zero[at] and one[at] and not other[at]), column=tag)
        for at, (tag, unit) in enumerate(zip(history.tags, history.units, strict=True))
        if seen[:, at].any()
    ]
