"""A server's values as columns, before anything is made of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import nan
from typing import Any, Self

import numpy as np
from asyncua import ua

from monitor.domain.arrays import Floats, Ints
from monitor.domain.times import to_instant

NO_STAMP = to_instant(datetime(1601, 1, 2, tzinfo=UTC))  # a null time decodes as the first day of 1601


@dataclass(slots=True)
class Changes:
    whole: Ints  # a row for each of the next four properties
    value: Floats
    others: dict[int, Any] = field(default_factory=dict)  # by position, what is not a number; NaN in `value`

    @classmethod
    def blank(cls, count: int) -> Self:
        whole = np.zeros((4, count), np.int64)
        whole[2:] = NO_STAMP
        return cls(whole, np.full(count, nan))

    @classmethod
    def of(cls, values: Iterable[tuple[int, ua.DataValue]]) -> Self:
        """From each meter's value, as asyncua decodes it."""
        values = list(values)
        changes = cls.blank(len(values))
        for at, (meter, data) in enumerate(values):
            changes.meter[at] = meter
            changes.set(at, data)
        return changes

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.blank(0)
        others, first = {}, 0
        for part in parts:
            others.update({first + at: other for at, other in part.others.items()})
            first += len(part)
        whole = np.concatenate([part.whole for part in parts], axis=1)
        return cls(whole, np.concatenate([part.value for part in parts]), others)

    def __len__(self) -> int:
        return len(self.value)

    @property
    def meter(self) -> Ints:
        return self.whole[0, :]

    @property
    def code(self) -> Ints:
        return self.whole[1, :]

    @property
    def source(self) -> Ints:
        """The source's stamp, or NO_STAMP."""
        return self.whole[2, :]

    @property
    def served(self) -> Ints:
        """The server's."""
        return self.whole[3, :]

    def given(self, at: int) -> Any:
        return self.others[at] if at in self.others else float(self.value[at])

    def set(self, at: int, data: ua.DataValue) -> None:
        stamps = (instant(data.SourceTimestamp), instant(data.ServerTimestamp))
        self.whole[1:, at] = code_of(data), *(NO_STAMP if stamp is None else stamp for stamp in stamps)
        if isinstance(value := value_of(data), int | float):
            self.value[at] = value
        else:
            self.others[at] = value


def code_of(data: ua.DataValue) -> int:
    return data.StatusCode.value if data.StatusCode else 0


def value_of(data: ua.DataValue) -> Any:
    return data.Value.Value if data.Value else None


def instant(stamp: datetime | None) -> int | None:
    return time if stamp is not None and (time := to_instant(stamp)) > NO_STAMP else None
