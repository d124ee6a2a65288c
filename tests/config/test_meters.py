import pytest

from monitor.config.meters import read_meters, read_meters_with_notes
from monitor.domain.errors import ConfigError
from monitor.domain.meters import Meter, Quantity


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "meters.csv").write_text(text, encoding="utf-8")
        return tmp_path / "meters.csv"

    return saved


def test_a_table_as_a_spreadsheet_saves_it(saved):
    text = "Meters;;;\n\n Tag ;QUANTITY;Unit;Sigma;Element;Address;Notes\n"
    text += '007;Pressure;bar;0,02;010;"ns=2;i=1";x\nTotal;;;0,02\n'
    assert read_meters(saved(text)) == (
        Meter("007", Quantity.PRESSURE, "bar", 1e5, "010", 0.02, address="ns=2;i=1", line=4),
    )


def test_an_elevation_is_a_pressure_sensors_and_may_be_below_the_datum(saved):
    meters, notes = read_meters_with_notes(
        saved("tag;quantity;elevation\nA;pressure;-1,5\nB;pressure;\nC;flow;3,0")
    )
    assert [each.elevation for each in meters] == [-1.5, None, None]
    assert "meters.csv: not a pressure, so its elevation is not used: C" in notes


def test_what_is_assumed_is_said(saved):
    meters, notes = read_meters_with_notes(saved("tag,quantity,unit\nA,flow,\nB,,psi\nC,,m\n# later\nD,,\n"))
    assert [(m.quantity, m.unit) for m in meters] == [
        ("flow", "L/s"),
        ("pressure", "psi"),
        ("other", "m"),
        ("other", ""),
    ]
    assert set(notes) == {
        "meters.csv: no unit, so taken as L/s: A",
        "meters.csv: no quantity, so taken from the unit as pressure: B",
        "meters.csv: no quantity, and the unit does not settle it, so taken as other: C",
        "meters.csv: skipped as remarks: line 5",
    }


def test_a_meter_may_be_called_like_a_column(saved):
    assert [meter.tag for meter in read_meters(saved("tag,group\nsource,unit\nTotal,\n"))] == [
        "source",
        "Total",
    ]


@pytest.mark.parametrize(
    ("text", "line", "remedy"),
    [
        ("tag,unit\nA,m\n\nA,m", 4, "already on line 2"),
        ("tag,units\nA,m", 1, "did you mean 'unit'"),
        ("tag,adress\nA,x", 1, "did you mean 'address'"),
        ("tags\nA", 1, "did you mean 'tag'"),
        ("tag,unit,Unit\nA,m,m", 1, "two 'unit' columns"),
        ("name,unit\nA,m", 1, "no `tag` column"),
        ("tag\n", 1, "no meters"),
        ("tag,unit\n,m", 2, "no tag"),
        ('tag,unit\n"A;B",m', 2, "rename it"),
        ("tag,quantity\nA,presure", 2, "did you mean 'pressure'"),
        ("tag,quantity,unit\nA,flow,bar", 2, "not a unit of flow"),
        ("tag,reporting\nA,onchange", 2, "did you mean 'on_change'"),
        ("tag,unit,elevation\nA,bar,high", 2, "not a height in metres"),
        ("tag,sigma\nA,0", 2, "above zero"),
        ("tag,sigma\nA,2%", 2, "own unit"),
        ("tag,sigma\nA,0,2", 2, "put quotes"),
    ],
)
def test_mistakes(saved, text, line, remedy):
    with pytest.raises(ConfigError, match=f"meters.csv:{line}: .*{remedy}"):
        read_meters(saved(text))
