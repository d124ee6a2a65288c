from math import isnan

import pytest

from monitor.config import load_config, read_meters
from monitor.config.districts import read_districts
from monitor.domain.errors import ConfigError, InputError

METERS = "tag,quantity,unit,Into,Out of,tank_area,info\nA,flow,L/s,Old  Town,,,x\n"


def written(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_a_district_is_spelt_as_it_first_was(tmp_path):
    meters = read_meters(
        written(tmp_path, METERS + "B,flow,L/s,Hill,old town\nT,level,m,HILL,-,120.5\nTotal,,,,,120.5\n")
    )
    assert [(each.into, each.out_of, each.tank_area) for each in meters] == [
        ("Old Town", "", None),
        ("Hill", "Old Town", None),
        ("Hill", "", 120.5),
    ]
    assert read_meters(written(tmp_path, "tag,info\nA,x\n"))[0].into == ""


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("B,flow,L/s,Hill,hill", "B is both into and out of Hill"),
        (
            "B,flow,L/s,,Old Twon",
            "B names the district 'Old Twon', which has no inlet: did you mean 'Old Town'",
        ),
        ("T,level,m,Hill", "T names the district 'Hill', which has no inlet"),
        ("T,level,m,,Old Town", "T is out of Old Town, but is no flow"),
        ("B,,,Old Town", "what it measures is unknown"),
        ("T,,m,Old Town", "what it measures is unknown"),
        ("T,level,m,Old Town,,big", "the tank_area of T must be"),
    ],
)
def test_a_mistake_in_the_districts_names_the_meter_and_its_line(tmp_path, row, message):
    with pytest.raises(ConfigError, match=rf"table\.csv:3: .*{message}"):
        read_meters(written(tmp_path, f"{METERS}{row}\n"))


def test_the_districts_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "District;Properties;Mains (km);Night use (m3/h);Owner\n"
    text += "Hill;1200;14,5;3,6;x\nQuay;;2;\nTotal;1200;16,5\n"
    (hill, quay), notes = read_districts(written(tmp_path, text))
    assert (hill.name, hill.properties, hill.mains_km, hill.night_use) == (
        "Hill",
        1200,
        14.5,
        pytest.approx(0.001),
    )
    assert (isnan(quay.properties), quay.mains_km, isnan(quay.night_use)) == (True, 2, True)
    assert "Owner" in notes[0]
    (hill,), _ = read_districts(written(tmp_path, "district,night_use\n,m3/h\nHill,3.6\n"))
    assert hill.night_use == pytest.approx(0.001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("district,properties\nHill,12\nhill,3\n", ":3: 'hill' is listed twice"),
        ("district,properties\nHill,12.5\n", ":2: properties is '12.5' for Hill"),
        ("district,mains_km\nQuay,2\nHill,-1\n", ":3: mains_km is '-1' for Hill"),
        ("district,night_use\nQuay,2\nHill,some\n", ":3: night_use is 'some' for Hill"),
        ("district,mains (miles)\nHill,3\n", "give their length in km"),
        ("district,propertys\nHill,3\n", "did you mean 'properties'"),
        ("name,properties\nHill,3\n", "start with a header row"),
    ],
)
def test_a_mistake_in_the_districts_table(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_districts(written(tmp_path, text))


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ("timezone: Europe/Rome", "IT"),
        ("timezone: UTC", ""),
        ("holidays: gb-sct", "GB-SCT"),
        ("holidays: NO", "NO"),
    ],
)
def test_holidays_are_those_of_the_zones_country_unless_stated(tmp_path, keys, place):
    written(tmp_path, METERS, "meters.csv")
    config = written(tmp_path, f"site: a\nmeters: meters.csv\n{keys}\n", "site.yaml")
    assert load_config(config, live=False).settings.holidays == place


@pytest.mark.parametrize("place", ["XX", "GB-ABC", "Italy"])
def test_unknown_holidays_are_refused(tmp_path, place):
    written(tmp_path, METERS, "meters.csv")
    with pytest.raises(ConfigError, match=r"site\.yaml:3"):
        load_config(
            written(tmp_path, f"site: a\nmeters: meters.csv\nholidays: {place}\n", "site.yaml"), live=False
        )
