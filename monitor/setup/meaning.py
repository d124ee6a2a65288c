"""What a signal measures, going by its unit and its name. A name alone never settles a unit."""

import re
from contextlib import suppress

from monitor.domain import units
from monitor.domain.meters import Quantity
from monitor.setup.survey import Signal

# Words, and the letters of instrument tags. The first that fits the unit is taken.
_HINTS = {
    Quantity.SETTING: r"setting|setpoint|sp",
    Quantity.VOLUME: r"total\w*|tot|cumulative|counter|index|fqi?t?",
    Quantity.DEMAND: r"demand|consumption|amr",
    Quantity.LEVEL: r"level|lvl|lev|depth|li?t",
    Quantity.PRESSURE: r"press\w*|pres|prs|pi?t",
    Quantity.HEAD: r"head|hgl",
    Quantity.FLOW: r"\w*flow\w*|fi?t|fm",
    Quantity.SPEED: r"speed",
    Quantity.STATUS: r"status|state|running|run",
}
_UNIT_ENDINGS = {"m3h", "m3d", "lps", "lpm", "mld", "gpm", "mgd", "bar", "mbar", "kpa", "psi", "m3"}
_SPELLINGS = {"lbf/in²": "psi", "lbf/in2": "psi"}  # as the units' code list of OPC UA shows them


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_hint(word: str) -> bool:
    return any(re.fullmatch(pattern, word.lower()) for pattern in _HINTS.values())


def unit_of(signal: Signal) -> str:
    ending = re.split(r"[\W_]+", signal.path[-1].strip(")] "))[-1]
    return _SPELLINGS.get(signal.unit, signal.unit) or (ending if ending.lower() in _UNIT_ENDINGS else "")


def quantities_of(signal: Signal, unit: str) -> list[Quantity]:
    """What it may be: one quantity where that is clear."""
    if signal.boolean and not unit:
        return [Quantity.STATUS]
    for name in (signal.column, *reversed(signal.path), signal.description):
        words = _words(name)
        for quantity, pattern in _HINTS.items():
            if any(re.fullmatch(pattern, word) for word in words) and _fits(quantity, unit):
                return [quantity]
    if (settled := units.quantity_of(unit)) is not None:
        return [] if settled is Quantity.VOLUME else [settled]  # a volume may be a tank's contents
    usual = (Quantity.PRESSURE, Quantity.LEVEL, Quantity.FLOW)
    return [quantity for quantity in usual if _fits(quantity, unit)]


def _fits(quantity: Quantity, unit: str) -> bool:
    if not unit or quantity is Quantity.SETTING:
        return True
    if quantity is Quantity.SPEED:
        return unit.lower() in ("%", "rpm", "hz")
    with suppress(ValueError):
        return quantity is not Quantity.STATUS and bool(units.to_si(quantity, unit))
    return False
