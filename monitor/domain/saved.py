"""A part's state as a checkpoint holds it: flat, with `/` in keys, and nothing that needs pickle."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Ints

# Each value is a numpy array (never of objects) or a JSON value (finite numbers; lists, not tuples).
# What `save` returns is a copy: it does not change as the part goes on.
Saved = dict[str, Any]
# A part's own arrays, each with an entry a meter, under the names that they are stored by. The names are
# the format: they stay as they are when an attribute is renamed.
Fields = Mapping[str, NDArray[Any]]


def nest(name: str, saved: Mapping[str, Any]) -> Saved:
    """A part's state under its name, to be merged with the other parts'."""
    return {f"{name}/{key}": value for key, value in saved.items()}


def part(saved: Mapping[str, Any] | None, name: str) -> Saved:
    """What `nest` put under this name; empty if nothing."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): value for key, value in (saved or {}).items() if key.startswith(prefix)}


def places(wanted: Sequence[Hashable], among: Sequence[Hashable]) -> Ints:
    """The position of each wanted tag among the others, or −1."""
    position = {tag: index for index, tag in enumerate(among)}
    return np.array([position.get(tag, -1) for tag in wanted], np.int64)


def carry(into: NDArray[Any], saved: NDArray[Any], was_at: Ints) -> None:
    """Fill an array whose last axis is today's meters from a saved one. `was_at` is `places(now, then)`."""
    known = was_at >= 0
    into[..., known] = saved[..., was_at[known]]


def copy_fields(fields: Fields) -> Saved:
    return {name: array.copy() for name, array in fields.items()}


def carry_fields(fields: Fields, saved: Mapping[str, Any], was_at: Ints) -> None:
    """Take back what `copy_fields` gave. A field that is newer than the saved state keeps its default."""
    for name in fields.keys() & saved.keys():
        carry(fields[name], saved[name], was_at)


def moved(saved: NDArray[Any], was_at: Ints, blank: float) -> NDArray[Any]:
    """A saved array with its last axis in today's order, and `blank` for what is new."""
    array = np.full((*saved.shape[:-1], len(was_at)), blank, saved.dtype)
    carry(array, saved, was_at)
    return array
