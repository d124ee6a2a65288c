"""A model's districts, under the names that events and leakage give them."""

import numpy as np

from monitor.domain.districts import Accounts, Basis
from monitor.domain.state import Estimate, Layout


def shown_names(layout: Layout, accounts: Accounts | None) -> list[str]:
    """One for each of the model's districts. Several may make up one of the user's."""
    named = (each for each in accounts.districts if each.basis is Basis.TABLE) if accounts else ()
    given = {part: each.name for each in named for part in each.parts}
    return [given.get(part, part) for part in layout.districts]


def worst_served(names: list[str], estimate: Estimate | None) -> dict[str, int]:
    """For each name, the one of the model's districts that has the lowest pressure."""
    lowest = np.nan_to_num(estimate.lowest.estimate, nan=np.inf) if estimate else np.zeros(len(names))
    worst: dict[str, int] = {}
    for at, name in enumerate(names):
        if lowest[at] < lowest[worst.setdefault(name, at)]:
            worst[name] = at
    return worst
