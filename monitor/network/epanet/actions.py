"""What a control or a rule does to a link."""

from typing import NamedTuple

import numpy as np

from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, OPEN, Commands
from monitor.network.epanet.model import Link, Model

UNSET = 1e10  # EPANET's setting for "open", and its negative for "closed" or "none"


class Action(NamedTuple):
    link: int
    status: int
    setting: float = np.nan  # NaN keeps the setting

    @classmethod
    def of(cls, model: Model, link: int, setting: float) -> "Action":
        """From a setting as EPANET gives it."""
        kind = model.link_kind[link]
        if setting <= -UNSET or (kind <= Link.PUMP and setting == 0):
            return cls(link, CLOSED)
        if kind == Link.PUMP:
            return cls(link, OPEN, 1.0 if setting >= UNSET else setting)
        if setting >= UNSET or kind in (Link.PIPE, Link.GPV):
            return cls(link, OPEN)
        return cls(link, ACTIVE, setting * model.setting_unit[link])

    def changes(self, commands: Commands) -> bool:
        if commands.status[self.link] != self.status:
            return True
        return self.setting == self.setting and bool(commands.setting[self.link] != self.setting)

    def apply(self, commands: Commands) -> None:
        commands.status[self.link] = self.status
        if self.setting == self.setting:
            commands.setting[self.link] = self.setting
