"""Which signs and causes are one trouble. It changes nothing: the tracker decides."""

from collections.abc import Iterable, Sequence

import numpy as np

from monitor.diagnosis import tuning
from monitor.diagnosis.causes.cause import Cause, Direction, Origin, State
from monitor.diagnosis.causes.corrections import set_aside
from monitor.diagnosis.courses.follower import Follower
from monitor.diagnosis.courses.shapes import CERTAIN
from monitor.diagnosis.directions.attribution import Answer
from monitor.diagnosis.signs.scan import Sign
from monitor.diagnosis.tuning import END_ROWS
from monitor.domain.findings import Kind, Severity

VAGUE = (Kind.INCONSISTENT, Kind.MODEL_MISMATCH)


def owner_of(sign: Sign, answer: Answer, current: Sequence[Follower]) -> Cause | None:
    """The open cause that a sign is a change in: it has the same direction, or leaves nothing plain."""
    new, meter = answer.direction, sign.column
    for follower in sorted(current, key=lambda each: (each.cause is not sign.cause, -each.cause.raised)):
        cause = follower.cause
        own = cause.direction
        if own.origin is Origin.METER:
            same = new.origin is Origin.METER and new.meters[0] in own.meters
        else:
            same = new.origin is not Origin.METER and new.meters[0] in own.meters and not set_aside(cause)
            if new.meters[0] in own.meters:
                unshaped = own.unexplained and cause.shape.kind is Kind.INCONSISTENT and not sign.breach
                same |= unshaped or follower.has_waned(new.meters[0], sign.onset)
        moves = (
            own.origin is not Origin.METER and not sign.breach and (meter in own.meters or bool(own.place))
        )
        if same or (not answer.plain and (cause is sign.cause or moves)):
            return cause
    return None


def began_with(cause: Cause, sign: Sign) -> bool:
    """Whether a cause that may yet be anything was raised on the sign's own rows."""
    own, together = cause.direction, cause.raised >= sign.onset - END_ROWS * sign.source.pace.step
    settled = own.place or own.origin is Origin.LEAK or cause.shape.kind in CERTAIN
    return together and not settled and own.source == sign.source.name


def _at_once(onset: int, other: int, step: int) -> bool:
    return abs(onset - other) <= END_ROWS * step


def unexplained_with(direction: Direction, sign: Sign, causes: Iterable[Cause]) -> Cause | None:
    """An open cause that is not understood, where one change in no known direction explains both."""
    for cause in causes:
        own = cause.direction
        if (
            own.source == direction.source
            and not (own.place or direction.place)
            and Origin.LEAK not in (own.origin, direction.origin)
        ):
            together = _at_once(sign.onset, cause.onset, sign.source.pace.step)
            spreads = own.origin is direction.origin is Origin.WATER
            if cause.shape.kind is Kind.INCONSISTENT and (together or spreads):
                return cause
    return None


def may_be_part_of(follower: Follower, other: Cause, now: int) -> bool:
    """While relations are broken in a way that nothing explains, more of that is no second event."""
    cause, finding = follower.cause, follower.cause.finding
    if not (finding and other.told and other.told.kind in VAGUE and cause.state is State.OPEN):
        return False
    brief = now - cause.raised < 2 * tuning.LEAST_ROWS * follower.source.pace.step
    slight = brief or cause.peak < 2 * tuning.FAINT
    unproven = finding.kind in VAGUE or (slight and finding.kind not in CERTAIN)
    alike = other.direction.source == cause.direction.source and Origin.LEAK not in (
        cause.direction.origin,
        other.direction.origin,
    )
    return (
        alike
        and unproven
        and bool(set_aside(other))
        and follower.checked
        and finding.severity is not Severity.CRITICAL
    )


def may_feed(follower: Follower, other: Follower, now: int) -> bool:
    """A fall at one inlet waits for some hours beside a new rise at another, as they may be one transfer."""
    finding, rise = follower.cause.finding, other.cause
    fell = finding and finding.kind in VAGUE and (finding.size or 0) < 0
    new = rise.finding and (rise.finding.size or 0) > 0 and now - rise.raised < tuning.MIRRORED
    return bool(fell and new and other.source is follower.source and follower.neighbours[other.own[0]])


def is_a_repeat(cause: Cause, precedents: Iterable[Cause], now: int) -> bool:
    """What proved to be the plant's own way is said once. More of it is news if twice as plain or long."""
    own = cause.direction
    if (
        not cause.finding
        or cause.finding.kind not in VAGUE
        or own.origin is Origin.LEAK
        or cause.shared
        or own.may_be_a_leak
    ):
        return False
    for earlier in precedents:
        if not (earlier.told and earlier.end and earlier.direction.source == own.source):
            continue
        same, lately = own.meters[0] in earlier.direction.meters, cause.raised < earlier.end + tuning.GIVE_UP
        longer = now - cause.raised > 2 * (earlier.end - earlier.onset)
        bar = 2 * max(earlier.peak * (same and lately), tuning.FAINT)
        if (same or lately) and cause.peak < bar and not longer:
            return True
    return False


def is_unsettled(cause: Cause, normals: Iterable[Cause], now: int) -> bool:
    """A change in the water alters how its meters follow each other, which takes a week to learn."""
    return any(
        each.direction.unexplained
        and not each.learnable
        and cause.direction.meters[0] in each.direction.meters
        and now < (each.end or 0) + tuning.GIVE_UP
        and cause.peak < each.peak
        for each in normals
    )


def began_with_a_leak(follower: Follower, causes: Iterable[Cause]) -> bool:
    """Head loss grows faster than flow, so a logger beside a large leak falls further than its signature."""
    cause = follower.cause
    return any(
        each.direction.origin is Origin.LEAK
        and cause.direction.meters[0] in each.direction.meters
        and _at_once(each.onset, cause.onset, follower.source.pace.step)
        for each in causes
    )


def undone_by(cause: Cause, normals: Iterable[Cause]) -> Cause | None:
    """A change that became the normal has ended, which is no more news than any other repair.

    It was taken in as one amount for every hour, so in its first week a part of it may seem to have ended.
    """
    lead, leak = cause.direction.meters[0], cause.direction.origin is Origin.LEAK
    for normal in normals if not cause.direction.place else ():
        meters = normal.direction.meters[: len(normal.shape.offset)]
        late = cause.raised > (normal.end or 0) + tuning.GIVE_UP
        if lead in meters and normal.end and not (normal.learnable or (late and leak)):
            was = normal.amounts(np.array([normal.end]))[0, meters.index(lead)]
            left = abs(was + cause.amounts(np.array([cause.raised]))[0, 0])
            if left < abs(was) / 2 or (leak and left < abs(was)):
                return normal
    return None


def is_beneath(older: Cause, newer: Cause) -> bool:
    """The meters show only the sum of two leaks at one inlet or place, so the older is held at its size."""
    own, other = older.direction, newer.direction
    if own.place or other.place:
        alike = own.place in (other.place, *(f"node {node}" for node in other.location.area.nodes))
    else:
        alike = own.meters[0] in other.meters and other.meters[0] in own.meters and own.origin is Origin.LEAK
    return alike and own.origin is other.origin and older.raised < newer.raised
