"""Reads the state of release 0.1.0, whose analyses each kept causes of their own.

Rows, history and what the model had learned are carried over, and each open event gets one cause. Thresholds
are set again from the history.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from monitor.domain.findings import Finding, Kind
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.saved import Saved, nest, part

_MODEL = "the model"
_OF_A_METER = ("bias", "drift", "scale", "reversed", "swapped", "frozen", "out_of_range")
_REPLACED = re.compile(r"detector/|window/late/|network/(finding\.|looks/|leaks/)")
_CONDITIONS = {
    "network:mismatch": Kind.MODEL_MISMATCH,
    "network:unseen": Kind.UNOBSERVABLE,
    "network:withdrawn": Kind.UNOBSERVABLE,
}
Event = dict[str, Any]


def from_format_1(old: Saved, meters: Sequence[Meter]) -> Saved:
    saved = {key: value for key, value in old.items() if not _REPLACED.match(key)}
    events = [_event(each) for each in old.get("events/open", [])]
    network, late = part(old, "network/leaks"), part(old, "window/late")
    placed, conditions = (
        list(_leaks(network, events)),
        [*_conditions(events), *_accepted_conditions(old)],
    )
    saved |= _detector(part(old, "detector"), "learned/", events, placed)
    saved |= {"diagnosis/conditions": conditions} | nest(
        "network/residuals", _residuals(network, _accepted_errors(old, meters))
    )
    if late:
        saved |= nest("late", _late(late, events))
    if "events/open" in old:
        fields = ("id", "raised", "cause", "finding")
        saved["events/open"] = [{name: event[name] for name in fields} for event in events]
    return saved


def _event(old: Event) -> Event:
    """It goes on under the cause that it showed: a leak with its place, or else the most specific."""

    def rank(pair: list[Any]) -> tuple[bool, bool]:
        kind = pair[1]["kind"]
        return kind in ("inconsistent", "model_mismatch"), not (
            kind == "leak" and pair[0].startswith("network/")
        )

    cause, finding = min(old["findings"], key=rank)
    if finding["kind"] == "leak":
        tags = (
            tag
            for each in (finding, *dict(old["findings"]).values())
            if each["kind"] == "leak"
            for tag in each["meters"]
        )
        finding = finding | {"meters": list(dict.fromkeys(tags))}
    return {"id": old["id"], "raised": old["raised"], "cause": cause, "finding": finding}


def _late(old: Saved, events: list[Event]) -> Saved:
    saved = {
        key: value for key, value in old.items() if "/detector/" not in key and key not in ("counts", "ended")
    }
    for number, key in enumerate(old["lanes"]):
        name = f"lane{number}/detector"
        saved |= nest(name, _detector(part(old, name), f"{key.replace('/', '|')}/", events, []))
    return saved | {"strays_from": old["counts"][0], "strays_until": old["counts"][1]}


def _detector(old: Saved, prefix: str, events: list[Event], causes: list[Event]) -> Saved:
    if not old:
        return {"diagnosis/causes": causes}
    saved = {name: old[name] for name in ("step", "groups", "unfitted")} | nest(
        "warmup", part(old, "schooling")
    )
    for number in range(old["groups"]):
        group = part(old, f"group{number}")
        cases = [part(group, f"case{at}") for at in range(group["cases"])]
        saved |= nest(f"group{number}", _group(group, cases))
        for case in cases:
            for event in events:
                if event["cause"] == prefix + case["plain"]["cause"]:
                    causes = [*causes, _from_case(event, case, group)]
    return nest("baseline", saved) | {"diagnosis/causes": causes}


def _group(old: Saved, cases: list[Saved]) -> Saved:
    first, _, rolled_at, needed, learned_at, calibrated_at = old["rows"]
    readings = old["recent/raw"].copy()
    if "recent/aside" in old:  # the rows of a fault that has ended must still not be learned
        ended = ~np.isin(np.arange(readings.shape[1]), [meter for case in cases for meter in case["meters"]])
        readings[old["recent/aside"] & ended] = np.nan
    rows = {name: old[f"recent/{name}"] for name in ("time", "local", "run")} | {
        "first": first,
        "readings": readings,
    }
    return (
        {
            key: value
            for key, value in old.items()
            if re.match(r"(name|meters|step|score)$|history/|waiting/", key)
        }
        | {"rolled_at": rolled_at, "needed": needed, "learned_at": learned_at, "calibrated_at": calibrated_at}
        | {"wander": old["lore"][0], "switch_at": old["lore"][1], "was_fitted": "calibration/spans" in old}
        | nest("quarantine", rows)
    )


def _from_case(event: Event, case: Saved, group: Saved) -> Event:
    kind, meters = event["finding"]["kind"], list(case["meters"])
    amounts = dict(zip(meters, case["shift"][0] if case["shift"] else [0.0] * len(meters), strict=True))
    if kind == "leak" and case["leak"]:
        meters = list(dict.fromkeys([case["leak"][0], *meters]))
    origin = "leak" if kind == "leak" else "meter" if kind in _OF_A_METER or len(meters) == 1 else "water"
    meters = meters[: 1 + (kind == "swapped")] if origin == "meter" else meters
    tags = [group["meters"][meter].partition("\n")[0] for meter in meters]
    return _cause(event, origin, tags, group["name"], "", [amounts.get(meter, 0.0) for meter in meters])


def _leaks(old: Saved, events: list[Event]) -> Iterator[Event]:
    """And the meters that the model had set aside."""
    by_cause = {event["cause"]: event for event in events}
    for at in range(int(old.get("suspects", 0))):
        each = part(old, str(at))
        name, kind, (_, node) = (
            f"network/network:leak:{int(each['found'])}",
            str(each["best"])[0],
            str(each["best"]).split(" ", 1),
        )
        event = by_cause.get(name)
        if event or (kind == "n" and each["accepted"]):
            known = event or {"cause": name, "raised": int(each["found"]), "finding": None}
            gauges = _gauges(old)
            tags = [tag for tag in (event["finding"]["meters"] if event else []) if tag in gauges] or gauges[
                :1
            ]
            place = f"node {node if kind == 'n' or not event else event['finding']['elements'][0]}"
            size = float(each["size"]) if kind == "n" or not event else float(event["finding"]["size"]) / 1000
            cause = _cause(known, "leak", tags, _MODEL, place, [size])
            yield cause | ({"state": "accepted", "told": None} if each["accepted"] else {})
    for event in events:
        if event["cause"].startswith("network/network:meter:") and event["finding"]["size"] is not None:
            tag = event["finding"]["meters"][0]
            cause = _cause(event, "meter", [tag], _MODEL, "", [0.0])
            yield cause | {"breach": None if _was_seen_sound(old, tag) else ""}


def _gauges(old: Saved) -> list[str]:
    return [str(key).rsplit(" ", 2)[0] for key in old.get("gauges", [])]


def _was_seen_sound(old: Saved, tag: str) -> bool:
    """If not, no residual shows its error, and only its being left out of the fit does."""
    tags = _gauges(old)
    return tag in tags and bool(
        2 * old["baseline/guessed"][0, tags.index(tag)] < old["baseline/moments"][0, 0, 0]
    )


def _conditions(events: list[Event]) -> list[Event]:
    conditions = []
    for event in events:
        name, finding = event["cause"].removeprefix("network/"), event["finding"]
        if name != event["cause"] and ":leak:" not in name and finding["size"] is None:
            event["cause"] = name
            standing = {"turned": finding["start"], "rows": 0, "told": True, "accepted": False}
            conditions.append({"name": name, "finding": finding} | standing)
    return conditions


def _accepted(old: Saved) -> Iterator[tuple[str, int, float]]:
    """The name, onset and size of each finding of the model's that was accepted, and so has no event."""
    latches = (old.get(f"network/finding.{name}", []) for name in ("names", "counts", "sizes"))
    for name, (onset, *_, accepted), (_, size) in zip(*latches, strict=True):
        if accepted:
            yield str(name), int(onset), float(size)


def _accepted_conditions(old: Saved) -> Iterator[Event]:
    for name, onset, size in _accepted(old):
        if kind := _CONDITIONS.get(name):
            standing = {"turned": onset, "rows": 0, "told": True, "accepted": True}
            yield {"name": name, "finding": Finding(kind, onset, "", size=size).save()} | standing


def _accepted_errors(old: Saved, meters: Sequence[Meter]) -> dict[str, float]:
    """By tag, as a head or a flow."""
    sizes = {name: size for name, _, size in _accepted(old)}
    return {
        meter.tag: size
        / meter.shown_per_si
        / (PASCALS_PER_METRE if meter.quantity is Quantity.PRESSURE else 1)
        for meter in meters
        if (size := sizes.get(f"network:meter:{meter.tag}"))
    }


def _residuals(old: Saved, accepted: Mapping[str, float]) -> Saved:
    if not old:
        return {}
    error = part(old, "baseline")
    moments, tags = error["moments"][0].copy(), _gauges(old)
    moments[:, len(tags) + 1 :] += moments[:, :1] * [accepted.get(tag, 0.0) for tag in tags]
    counted = {"moments": moments, "guessed": error["guessed"][0]}
    return (
        {"gauges": old["gauges"]}
        | nest("error", counted | {"centre": error["centre"], "sigma": error["sigma"]})
        | nest("scatter", part(old, "scatter"))
    )


def _cause(
    event: Event, origin: str, tags: list[str], source: str, place: str, amounts: list[float]
) -> Event:
    """It is reviewed at the next row, which gives it its shape."""
    finding, none = event["finding"], [0.0] * len(amounts)
    onset = min(finding["start"], event["raised"]) if finding else event["raised"]
    shape = {
        "kind": "bias" if any(amounts) else "inconsistent",
        "since": onset,
        "offset": amounts,
        "slope": none,
    }
    shape |= {
        "misfit": [1.0 if any(amounts) else 1e6] * len(amounts),
        "factor": 1.0,
        "share": 0.9,
        "additive": 0.5,
    }
    return (
        {"name": event["cause"], "state": "open", "origin": origin, "meters": tags, "source": source}
        | {"place": place, "share": 0.7, "rivals": [], "district": "", "signature": []}
        | {"location": [finding["elements"] if finding and place else [], [], []]}
        | {
            "onset": onset,
            "raised": event["raised"],
            "review_at": 0,
            "shapes": [shape],
            "end": None,
            "inherited": None,
            "probe": -1,
        }
        | {"breach": None, "peak": 2.0, "learnable": False, "finding": finding, "told": finding}
    )
