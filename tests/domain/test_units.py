import pytest

from monitor.domain.meters import Quantity
from monitor.domain.units import quantity_of, same_unit, to_si


@pytest.mark.parametrize(
    ("quantity", "spellings", "factor"),
    [
        ("pressure", ["m", "", "mH2O", "mH₂O", "m H2O", "mWC", "m.c.a."], 9806.65),
        ("pressure", ["bar", "barg", "Bar(g)"], 1e5),
        ("pressure", ["kPa", "KPA"], 1e3),
        ("pressure", ["psi", "PSIG"], 6894.757),
        ("pressure", ["ft"], 2989.067),
        ("head", ["bar"], 10.19716),
        ("level", ["ft", "feet", "ftH2O"], 0.3048),
        ("flow", ["L/s", "lps", "l/sec", "litres per second", "ℓ/s", ""], 1e-3),
        ("flow", ["m3/h", "m³/h", "m^3/hr", "CMH", "m3 / h"], 1 / 3600),
        ("flow", ["ML/d", "Ml/d", "MLD", "Ml/day", "tcmd"], 0.01157407),
        ("flow", ["mL/min", "ml/min"], 1e-6 / 60),
        ("flow", ["mL/d"], 1e-6 / 86400),
        ("flow", ["gpm", "US gal/min"], 6.309020e-5),
        ("flow", ["igpm", "imp gal/min"], 7.576817e-5),
        ("demand", ["MGD"], 0.04381264),
        ("flow", ["IMGD"], 0.05261678),
        ("flow", ["cfs", "ft³/s"], 0.02831685),
        ("volume", ["m3", "kL", ""], 1),
        ("volume", ["ML", "Ml"], 1000),
        ("volume", ["acre-ft"], 1233.482),
        ("speed", ["%"], 0.01),
        ("speed", ["Hz", ""], 1),
        ("other", ["%", "furlongs"], 1),
    ],
)
def test_factors(quantity, spellings, factor):
    for unit in spellings:
        assert to_si(Quantity(quantity), unit) == pytest.approx(factor, rel=1e-6, abs=0), unit


@pytest.mark.parametrize(
    ("quantity", "unit", "remedy"),
    [
        ("flow", "bar", "not a unit of flow"),
        ("level", "%", "set the quantity to other"),
        ("flow", "ml/d", "ML for megalitres"),
        ("volume", "gal", "US gal or imp gal"),
        ("pressure", "psia", "gauge pressure"),
    ],
)
def test_refusals(quantity, unit, remedy):
    with pytest.raises(ValueError, match=remedy):
        to_si(Quantity(quantity), unit)


def test_a_length_settles_no_quantity():
    found = [quantity_of(unit) for unit in ("bar", "mH2O", "gpm", "m3", "m", "NTU", "")]
    assert found == ["pressure", "pressure", "flow", "volume", None, None, None]


def test_same_unit():
    assert same_unit("m³/h", "CMH")
    assert not same_unit("ML", "mL")
