"""The judge's tuned numbers, all moved a little at once, to show how much a figure owes to their luck."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np

from monitor.diagnosis import tuning

_NUMBER = re.compile(r"(?<![A-Za-z\d.])[-+]?\d+(?:\.\d+)?")


@contextmanager
def nudged(seed: int, by: float = 0.1) -> Iterator[None]:
    """Counts of rows and spans of time stay, as does `CLIP`, which is compiled into loops."""
    rng = np.random.default_rng(seed)
    numbers = {name: value for name, value in vars(tuning).items() if type(value) is float and name != "CLIP"}
    modules = [module for name, module in sys.modules.items() if name.startswith("monitor.")]
    with ExitStack() as patches:
        for name, value in numbers.items():
            moved = value * rng.uniform(1 - by, 1 + by)
            for module in modules:
                if vars(module).get(name) is value:
                    patches.enter_context(patch.object(module, name, moved))
        yield


def ranges(results: Sequence[str]) -> str:
    """Results that differ only in their numbers, as one with each number's range. Otherwise all of them."""
    if len({_NUMBER.sub("", each) for each in results}) > 1:
        return " / ".join(results)
    columns = (sorted(column, key=float) for column in zip(*map(_NUMBER.findall, results), strict=True))
    spans = (" to ".join(dict.fromkeys([column[0], column[-1]])) for column in columns)
    return _NUMBER.sub(lambda _: next(spans), results[0])
