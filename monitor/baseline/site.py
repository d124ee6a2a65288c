"""Learns the whole site's first history, and then seats each meter in a group."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from monitor.baseline.clocks import Clocks
from monitor.baseline.group import Group
from monitor.baseline.grouping import belongs, find_groups, seat
from monitor.baseline.saving import identities, restore_group, save_group
from monitor.baseline.warmup import LEAST_ROWS, NEARLY, Warmup
from monitor.diagnosis.pace import Pace
from monitor.domain.arrays import Floats, Ints
from monitor.domain.meters import Meter
from monitor.domain.saved import Saved, nest
from monitor.domain.settings import Settings
from monitor.window.rolling import RollingMatrix

FITS_A_ROW = 16  # first fits, so that a large site's analysis is never held up for long


class Baselines:
    """Its methods give the groups that are new or remade, and so need a judge."""

    def __init__(self, meters: Sequence[Meter], settings: Settings, each: float, saved: Saved) -> None:
        """`each` is a meter's share of the false events a year. What was learned at another step is lost."""
        self._meters, self._settings, self._each = meters, settings, each
        saved = saved if saved and saved["step"] == settings.step else {}
        parts = _by_part(saved)
        self.warmup = Warmup(meters, settings, parts["warmup"])
        self.groups: dict[str, Group] = {}
        self.unseated = np.arange(len(meters))  # a meter joins a group with its first reading
        self._restore([parts[f"group{number}"] for number in range(saved.get("groups", 0))])
        # These wait for their first fit, and see no rows until then.
        self.unfitted: list[str] = [name for name in saved.get("unfitted", []) if name in self.groups]

    def save(self, meters: Ints | None = None) -> Saved:
        """With `meters`, only their groups."""
        groups = list(self.groups.values()) if meters is None else self.groups_of(meters)
        saved = {"step": self._settings.step, "groups": len(groups), "unfitted": list(self.unfitted)}
        for number, group in enumerate(groups):
            saved |= nest(f"group{number}", save_group(group))
        return saved | nest("warmup", self.warmup.save())

    @property
    def learned(self) -> float:
        """Once the first history is in, the share of the meters heard from that can be judged."""
        if self.unfitted or not self.warmup.over:
            return min(self.warmup.progress, NEARLY)
        fitted = [group.baseline.design.ready.sum() for group in self.groups.values() if group.thresholds]
        return float(sum(fitted) / max(len(self._meters) - len(self.unseated), 1))

    def groups_of(self, meters: Ints) -> list[Group]:
        wanted = np.zeros(len(self._meters), bool)
        wanted[meters] = True
        return [group for group in self.groups.values() if wanted[group.columns].any()]

    def warm_up(self, time: Ints, local: Ints, values: Floats) -> tuple[int, list[Group]]:
        """Also says how many of these rows belonged to the first history."""
        if self.warmup.over:
            return 0, []
        taken = self.warmup.take(time, local, values)
        if self.warmup.over:
            history = self.warmup.hand_over()
            for name, columns in find_groups(self._meters, history).items():
                own, step = history.of_group(columns, self._settings.step)
                self._seat(Group(name, self._meters, columns, own, self._pace(columns, step)))
            self.unfitted = list(self.groups)
        return taken, self.fit_some()

    def fit_some(self) -> list[Group]:
        groups, self.unfitted = (
            [self.groups[name] for name in self.unfitted[:FITS_A_ROW]],
            self.unfitted[FITS_A_ROW:],
        )
        for group in groups:
            group.first_fit(list(self.groups).index(group.name))
        return groups

    def welcome(self, newcomers: Ints) -> list[Group]:
        """They learn from now on, and are judged once they have the history. The others carry on."""
        columns, joined = {name: group.columns for name, group in self.groups.items()}, {}
        for column in newcomers.tolist():
            name = seat(self._meters[column], {name: len(members) for name, members in columns.items()})
            joined[name] = columns[name] = np.append(columns.get(name, np.empty(0, np.int64)), column)
        for name, members in joined.items():
            if (group := self.groups.get(name)) is not None:
                self._seat(
                    restore_group(
                        save_group(group), self._meters, members, self._pace(members, group.pace.step)
                    )
                )
            else:
                self.start_afresh(name, members)
        return [self.groups[name] for name in joined if name not in self.unfitted]

    def start_afresh(self, name: str, columns: Ints) -> Group:
        pace = self._pace(columns, self._settings.step)
        return self._seat(Group(name, self._meters, columns, RollingMatrix.empty(len(columns)), pace))

    def take_over(self, group: Group) -> None:
        """A group that has learned elsewhere."""
        self.warmup.over = True
        self._seat(group)

    def _restore(self, groups: list[Saved]) -> None:
        known = {identity: column for column, identity in enumerate(identities(self._meters))}
        for saved in groups:
            members = (known[identity] for identity in saved["meters"] if identity in known)
            if len(columns := np.array([at for at in members if belongs(self._meters[at], saved["name"])])):
                self._seat(restore_group(saved, self._meters, columns, self._pace(columns, saved["step"])))

    def _seat(self, group: Group) -> Group:
        self.groups[group.name] = group
        group.clocks = Clocks(self._settings.timezone, self._settings.holidays)
        self.unseated = self.unseated[~np.isin(self.unseated, group.columns)]
        return group

    def _pace(self, columns: Ints, step: int) -> Pace:
        window = 2 * self.warmup.covered if self._settings.window is None else self._settings.window
        return Pace(step, max(window // step, LEAST_ROWS), self._each * len(columns))


def _by_part(saved: Saved) -> dict[str, Saved]:
    """In one pass, as there may be hundreds."""
    parts: dict[str, Saved] = defaultdict(dict)
    for key, value in saved.items():
        name, _, rest = key.partition("/")
        parts[name][rest] = value
    return parts
