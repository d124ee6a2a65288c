"""Takes the known causes off the readings, so that their meters stay watched and can be learned from."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from monitor.diagnosis.causes.cause import Cause, Origin
from monitor.diagnosis.courses.shapes import ADDITIVE
from monitor.diagnosis.source import Correction, Model
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Kind


def correction(
    causes: Iterable[Cause],
    columns: Ints,
    model: Model | None,
    mended: Sequence[int] = (),
    aside: Sequence[int] = (),
) -> Correction:
    """For a source with these columns. A wrong meter is set aside, unless it is to be `mended` and can be."""
    position = positions(columns)
    theirs, hidden = [cause for cause in causes if touches(cause, columns)], _among(aside, position)
    # A meter's gain acts on all that the water does, so it is undone first.
    theirs.sort(key=lambda cause: cause.direction.origin is not Origin.METER)

    def correct(time: Ints, readings: Floats) -> Floats:
        values = readings.copy() if hidden else readings
        for cause in theirs:
            first, end = time.searchsorted(cause.onset), time.searchsorted(cause.end or time[-1] + 1)
            if first < end:
                values = values.copy() if values is readings else values
                mend = cause.direction.origin is Origin.METER and cause.direction.meters[0] in mended
                # A baseline may have the same meters as the model, so only identity tells the two apart.
                if model and columns is model.columns and _is_off_routine(cause, model):
                    values[first:end, _among(cause.direction.meters, position)] = np.nan
                else:
                    _undo(cause, time[first:end], values[first:end], position, model, mend)
        if (leaks := booked(time, position, model)) is not None:
            values = values - leaks
        if hidden:
            values[:, hidden] = np.nan
        return values

    return correct


def for_learning(causes: Iterable[Cause], columns: Ints, model: Model | None) -> Correction:
    """The rows of a cause that is not understood are left out whole: more than its meters moved."""
    causes = [cause for cause in causes if not cause.learnable and touches(cause, columns)]
    correct = correction(causes, columns, model)
    spoiled = [
        each for each in causes if set_aside(each) and (each.end or each.shape.kind is Kind.INCONSISTENT)
    ]

    def clean(time: Ints, readings: Floats) -> Floats:
        values = correct(time, readings)
        for cause in spoiled:
            values = np.where(
                ((time >= cause.onset) & (time <= (cause.end or time[-1])))[:, None], np.nan, values
            )
        return values

    return clean


def _is_off_routine(cause: Cause, model: Model) -> bool:
    """Whether only a baseline has sized it. A model follows levels and pumps, and may see no such amount."""
    return cause.direction.unexplained and cause.direction.source != model.name


def touches(cause: Cause, columns: Ints) -> bool:
    return bool(cause.direction.place) or not set(cause.direction.meters).isdisjoint(columns.tolist())


def effect(cause: Cause, time: Ints, columns: Ints, model: Model | None) -> Floats:
    """Rows by these columns: what a cause adds to the readings."""
    return _effect(cause, time, positions(columns), model)


def booked(time: Ints, position: Mapping[int, int], model: Model | None) -> Floats | None:
    """Rows by the columns that have these positions: what the leaks in a model's ledger add."""
    if not (model and model.books) or (effects := model.books.effect(time)) is None:
        return None
    return _spread(effects, model.columns.tolist(), position)


def booked_doubt(columns: Ints, model: Model | None) -> Floats | None:
    """How far out that may be at each of these meters."""
    if not (model and model.books and (doubt := model.books.doubt).any()):
        return None
    at_columns: Floats = _spread(doubt[None], model.columns.tolist(), positions(columns))[0]
    return at_columns


def set_aside(cause: Cause) -> list[int]:
    """The meters that no steady amount corrects."""
    direction = cause.direction
    if direction.place or direction.origin is Origin.LEAK:
        return []
    steady = cause.shape.steady & (direction.origin is Origin.WATER)
    return [meter for meter, holds in zip(direction.meters, steady, strict=True) if not holds]


def _effect(cause: Cause, time: Ints, position: Mapping[int, int], model: Model | None) -> Floats:
    amounts, meters = cause.direction.apart(cause.amounts(time)), cause.direction.meters
    if model and cause.direction.place:
        amounts, meters = amounts * model.signature(cause.direction.place, time), model.columns.tolist()
    return _spread(amounts, meters, position)


def _spread(amounts: Floats, meters: Sequence[int], position: Mapping[int, int]) -> Floats:
    added = np.zeros((len(amounts), len(position)))
    added[:, _among(meters, position)] = amounts[:, [meter in position for meter in meters]]
    return added


def _undo(
    cause: Cause, time: Ints, values: Floats, position: Mapping[int, int], model: Model | None, mend: bool
) -> None:
    shape, aside = cause.shape, set_aside(cause)
    if mend and shape.kind in (Kind.SCALE, Kind.REVERSED) and shape.factor:
        values[:, _among(aside, position)] /= shape.factor
    elif mend and shape.kind in ADDITIVE:
        values -= _effect(cause, time, position, model)
    else:
        if len(aside) < len(cause.direction.meters):
            values -= _effect(cause, time, position, model)
        values[:, _among(aside, position)] = np.nan


def positions(columns: Ints) -> dict[int, int]:
    return {column: at for at, column in enumerate(columns.tolist())}


def _among(meters: Sequence[int], position: Mapping[int, int]) -> list[int]:
    return [position[meter] for meter in meters if meter in position]
