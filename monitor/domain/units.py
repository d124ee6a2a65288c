"""The units that meters report in, as people spell them, and their factors to SI."""

import re
import unicodedata

from monitor.domain.meters import PASCALS_PER_METRE, Quantity

_FOOT = 0.3048
_US_GALLON = 3.785411784e-3
_IMPERIAL_GALLON = 4.54609e-3
_ACRE_FOOT = 43560 * _FOOT**3


def _spelt(factors: dict[str, float]) -> dict[str, float]:
    return {spelling: factor for spellings, factor in factors.items() for spelling in spellings.split()}


_METRES = _spelt(
    {
        "m metre metres meter meters maod masl mahd": 1.0,
        "cm": 0.01,
        "mm": 0.001,
        "ft foot feet": _FOOT,
        "in inch inches": _FOOT / 12,
    }
)
_PASCALS = _spelt(
    {
        "pa": 1.0,
        "hpa mbar mbarg": 100.0,
        "kpa kpag": 1e3,
        "mpa mpag": 1e6,
        "bar bars barg": 1e5,
        "psi psig": 6894.757293168,
        "kg/cm2 kgf/cm2": 98066.5,
        "mca mce mws mwk": PASCALS_PER_METRE,
    }
) | {
    length + water: _METRES[length] * PASCALS_PER_METRE
    for length in ("m", "cm", "mm", "ft", "in")
    for water in ("h2o", "wc", "wg")
}
_CUBIC_METRES = _spelt(
    {
        "m3 cum cbm kl": 1.0,
        "l litre litres liter liters": 1e-3,
        "millilitre": 1e-6,
        "megalitre megalitres megaliter megaliters": 1e3,
        "ft3 cf cuft": _FOOT**3,
        "ccf hcf": 100 * _FOOT**3,
        "usgal galus usg usgallons": _US_GALLON,
        "kgal": 1e3 * _US_GALLON,
        "mgal": 1e6 * _US_GALLON,
        "impgal galimp ukgal galuk igal": _IMPERIAL_GALLON,
        "af acft acreft": _ACRE_FOOT,
    }
)
_SECONDS = _spelt({"s sec second": 1.0, "min minute": 60.0, "h hr hour": 3600.0, "d day": 86400.0})
_FLOWS = {
    f"{volume}/{time}": size / seconds
    for volume, size in _CUBIC_METRES.items()
    for time, seconds in _SECONDS.items()
} | _spelt(
    {
        "lps": 1e-3,
        "lpm": 1e-3 / 60,
        "lph": 1e-3 / 3600,
        "cms cumec cumecs": 1.0,
        "cmh m3h": 1 / 3600,
        "cmd m3d": 1 / 86400,
        "mld tcmd": 1e3 / 86400,
        "cfs cusec cusecs": _FOOT**3,
        "cfm": _FOOT**3 / 60,
        "gpm usgpm gal/min": _US_GALLON / 60,  # gallons are US ones, as in EPANET
        "gph": _US_GALLON / 3600,
        "gpd": _US_GALLON / 86400,
        "mgd usmgd": 1e6 * _US_GALLON / 86400,
        "igpm impgpm ukgpm": _IMPERIAL_GALLON / 60,
        "imgd migd impmgd ukmgd": 1e6 * _IMPERIAL_GALLON / 86400,
        "afd": _ACRE_FOOT / 86400,
    }
)

_HEIGHTS = _METRES | {unit: pascals / PASCALS_PER_METRE for unit, pascals in _PASCALS.items()}
_FACTORS = {
    Quantity.PRESSURE: _PASCALS | {unit: metres * PASCALS_PER_METRE for unit, metres in _METRES.items()},
    Quantity.HEAD: _HEIGHTS,
    Quantity.LEVEL: _HEIGHTS,
    Quantity.FLOW: _FLOWS,
    Quantity.DEMAND: _FLOWS,
    Quantity.VOLUME: _CUBIC_METRES,
}
_USUAL = {  # the default comes first
    Quantity.PRESSURE: ("m", "bar", "kPa", "psi", "ft"),
    Quantity.HEAD: ("m", "ft", "bar"),
    Quantity.LEVEL: ("m", "cm", "ft", "bar"),
    Quantity.FLOW: ("L/s", "m3/h", "ML/d", "gpm", "MGD"),
    Quantity.DEMAND: ("L/s", "m3/h", "ML/d", "gpm", "MGD"),
    Quantity.VOLUME: ("m3", "L", "ML", "US gal", "ft3"),
}
_UNCLEAR = {
    r"ml(/d|/day)?": "write ML for megalitres or mL for millilitres",
    r"(gal|gallons?)(/\w+)?": "write US gal or imp gal",
    r"bara|psia|kpaa|barabs": "absolute pressure is not supported, so scale the meter to gauge pressure",
}
# Known only so that they can be told from the rest of a column's heading.
_OTHERS = re.compile(
    r"%|-|°[cf]?|deg[cf]?|hz|rpm|[km]?[wva]|[km]?wh|ntu|fnu|ph|pp[mb]|[mμu]?g/l|[mμu]s/cm|m/s|ft/s|on/off|0/1"
)


def _key(unit: str) -> str:
    text = re.sub(r"\s+per\s+", "/", unicodedata.normalize("NFKC", unit).strip(), flags=re.IGNORECASE)
    text = re.sub(r"(?<=\w)[\s.^_()-]+", "", text).replace(" ", "")
    # Case alone tells a megalitre from a millilitre.
    text = re.sub(r"^(mL(?=/|$)|ml(?=/[smh]))", "millilitre", text)
    return re.sub(r"^M[Ll](?=/|$)", "megalitre", text).lower()


def default_unit(quantity: Quantity) -> str:
    """What a meter with no unit is taken to report in."""
    return _USUAL.get(quantity, ("",))[0]


def quantity_of(unit: str) -> Quantity | None:
    """The quantity that a unit settles. A length settles none: it may be a pressure, a head or a level."""
    key = _key(unit)
    if key in _METRES:
        return None
    settled = (Quantity.PRESSURE, Quantity.FLOW, Quantity.VOLUME)
    return next((quantity for quantity in settled if key in _FACTORS[quantity]), None)


def is_unit(text: str) -> bool:
    key = _key(text)
    known = any(key in factors for factors in _FACTORS.values()) or _OTHERS.fullmatch(key)
    return bool(known) or any(re.fullmatch(pattern, key) for pattern in _UNCLEAR)


def to_si(quantity: Quantity, unit: str) -> float:
    """A reading times this is in SI. Raises ValueError, with the remedy, if the unit does not fit."""
    key = _key(unit or default_unit(quantity))
    if quantity not in _FACTORS:
        return 0.01 if quantity is Quantity.SPEED and key in ("%", "percent") else 1.0
    if key in _FACTORS[quantity]:
        return _FACTORS[quantity][key]
    for pattern, remedy in _UNCLEAR.items():
        if re.fullmatch(pattern, key):
            raise ValueError(f"the unit {unit!r} cannot be converted: {remedy}")
    raise ValueError(
        f"{unit!r} is not a unit of {quantity}: use one such as {', '.join(_USUAL[quantity])}, "
        "or set the quantity to other"
    )


def same_unit(one: str, other: str) -> bool:
    """Whether two spellings stand for one unit."""
    first, second = _key(one), _key(other)
    return first == second or any(
        first in known and known[first] == known.get(second) for known in _FACTORS.values()
    )
