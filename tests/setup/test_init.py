import csv
import json
import re
import shlex
import subprocess

import jsonschema
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from monitor.config import load_config, read_meters
from monitor.config.json_schema import json_schema
from monitor.domain.state import Layout
from monitor.setup.elements import Elements
from monitor.setup.folder import as_yaml
from monitor.setup.survey import Signal, Survey
from monitor.setup.table import Row, as_csv, propose_rows
from tests.needs import free_port, program
from tests.setup.commands import ROOT, described, init, mainswatch

pytest_plugins = ["tests.servers"]

NASTY = [
    "<script>x</script>",
    "=1+1",
    "'=1",
    "a\"b'c",
    "a\nb",
    "# x",
    "+x",
    "a;b,c",
    "\x1b[2J",
    "NA",
    "tag",
    "-",
    "",
]


def write_export(path, header, rows=40):
    with path.open("w", newline="", encoding="utf-8") as file:
        cells = (
            [f"2025-01-06T{at // 4:02}:{at % 4 * 15:02}:00Z", *(at % 7 + n for n in range(len(header)))]
            for at in range(rows)
        )
        csv.writer(file).writerows([["time", *header], *cells])
    return path


def test_the_meters_table_has_columns_for_districts(tmp_path):
    (tmp_path / "meters.csv").write_bytes(as_csv([Row("F", "flow", "L/s", into="East")]))
    (meter,) = read_meters(tmp_path / "meters.csv")
    assert (meter.into, meter.out_of) == ("East", "")


def test_the_published_schema_is_current_and_judges_configs(tmp_path):
    published = (ROOT / "config" / "config.schema.json").read_text()
    assert published == json_schema(), "run: python -m monitor.config.json_schema > config/config.schema.json"
    jsonschema.Draft202012Validator.check_schema(json.loads(published))
    validator = jsonschema.Draft202012Validator(json.loads(published))
    site, _ = init(tmp_path / "0123")
    assert site.config.site == "0123"
    for path in (site.path, *(ROOT / "config").glob("*/mainswatch.yaml")):
        validator.validate(yaml.safe_load(path.read_text()))
    source = "sources: [{name: a, mqtt: {url: 'mqtt://b', topics: [c], version: 5, paths: {good: [192]}}}]"
    validator.validate(yaml.safe_load(f"site: 12\nmeters: m.csv\nhttp:\n{source}"))
    for mistake in ({"sight": "a"}, {"analysis": {"clock": "sun"}}, {"sources": [{"name": "a", "mqtt": {}}]}):
        assert not validator.is_valid({"site": "a", "meters": "m.csv", **mistake})


def test_every_commented_key_of_the_config_is_valid(tmp_path):
    site, _ = init(tmp_path / "north")
    for name in ("model.inp", "loggers.password"):
        (site.path.parent / name).write_text("x")
    text = re.sub(r"(?m)^( *)# ( *\w+:( |$))", r"\1\2", site.path.read_text())
    site.path.write_text(text)
    config = load_config(site.path).config
    assert config.network.nodes
    assert config.alerts.mqtt
    assert config.sources[0].link.password


def test_no_file_is_replaced(tmp_path):
    (tmp_path / "mosquitto.conf").write_text("mine")
    (tmp_path / "runbooks.md").symlink_to(tmp_path / "elsewhere")
    site, said = init(tmp_path)
    assert "kept as they were: mosquitto.conf and runbooks.md" in said
    assert (tmp_path / "mosquitto.conf").read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()
    site.path.unlink()
    (tmp_path / "meters.csv").write_text("tag\nmine\n")
    assert "meters.csv: this file exists" in mainswatch("init", tmp_path, status=2)
    assert (tmp_path / "meters.csv").read_text() == "tag\nmine\n"
    assert not site.path.exists()


def test_a_failed_write_leaves_no_half_of_a_site(tmp_path):
    (tmp_path / "systemd").write_text("a file, where a folder is needed")
    assert "cannot be written" in mainswatch("init", tmp_path, status=2)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["systemd"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--timezone London", "did you mean 'Europe/London'"),
        ("--step 5", "--step: '5' is not a duration"),
        ("--listen 9810", "--listen: '9810' is not HOST:PORT"),
        ("--opcua 127.0.0.1:PORT", "--opcua: this is not a usable URL"),
        ("--opcua opc.tcp://127.0.0.1:PORT", "Connect call failed"),
        ("--mqtt mqtt://127.0.0.1:PORT", "refused"),
        ("--mqtt mqtt://me:secret@127.0.0.1:PORT", "take the user name and password out"),
        ("--mqtt mqtt://127.0.0.1:PORT --topic a#", "--topic: 'a#' is not a topic filter"),
        ("--topic a", "--topic goes with --mqtt"),
        ("--opcua opc.tcp://127.0.0.1:PORT --mqtt mqtt://127.0.0.1:PORT --username a", "for one source"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, options, message):
    said = mainswatch(
        "init", tmp_path / "north", *options.replace("PORT", str(free_port())).split(), status=2
    )
    assert message in said
    assert "secret" not in said
    assert not (tmp_path / "north").exists()


def test_the_units_and_the_prometheus_config_are_sound(tmp_path):
    site, _ = init(tmp_path / 'no "th%i\n$x', "--listen", "0.0.0.0:9811")
    folder, analyze = site.path.parent, program("systemd-analyze")
    units = (folder / "systemd").rename(tmp_path / "units")
    (units / "mainswatch@north.service").symlink_to("mainswatch@.service")
    for unit in (units / "mainswatch.service", units / "mainswatch@north.service"):
        done = subprocess.run([analyze, "verify", unit], text=True, capture_output=True)
        assert (done.returncode, "mainswatch" in done.stderr) == (0, False), done.stderr
        subprocess.run([analyze, "security", "--offline=true", "--threshold=20", unit], check=True)
    config = (folder / "prometheus").rename(tmp_path / "prometheus") / "prometheus.yml"
    subprocess.run([program("promtool"), "check", "config", config], check=True)
    target = {"targets": ["127.0.0.1:9811"], "labels": {"instance": "no-th-i-x"}}
    assert yaml.safe_load(config.read_text())["scrape_configs"][0]["static_configs"] == [target]


def test_an_instance_differs_from_the_plain_unit_only_in_its_folders():
    plain, instance = ((ROOT / "systemd" / f"mainswatch{at}.service").read_text() for at in ("", "@"))
    assert re.sub(r"( for |[-/])%i", "", instance) == plain
    assert {"StateDirectory=mainswatch-%i", "CacheDirectory=mainswatch-%i"} < set(instance.splitlines())


def test_an_export_gives_the_meters_the_step_and_a_baseline(tmp_path):
    header = ["Inlet (m3/h)", "P1 [bar]", "Tank level (m)", "Tank level 2 (%)", "Outlet flow", "=1+1", "a#b+"]
    site, said = init(tmp_path / "north", "--from", write_export(tmp_path / "history.csv", header))
    assert described(site) == {
        "Inlet": ("flow", "m3/h"),
        "P1": ("pressure", "bar"),
        "Tank level": ("level", "m"),
        "Tank level 2": ("other", "%"),
        "Outlet flow": ("other", ""),  # L/s would be a guess
        "=1+1": ("other", ""),
        "a#b+": ("other", ""),
    }
    assert site.settings.step == 900_000_000
    assert "Learned from 40 rows of 7 meters" in said
    assert (site.config.state_dir / "checkpoint.db").exists()
    again = shlex.split(re.search(r"mainswatch (learn .*)", said)[1], comments=True)
    assert "Learned from 40 rows" in mainswatch(*again)


def test_an_export_is_joined_to_the_live_signals(tmp_path, mosquitto):
    mosquitto.publish(*((f"scada/{name}", "1.5") for name in ("a/flow", "b/flow", "b/p1")), retain=True)
    export = write_export(tmp_path / "history.csv", ["A_FLOW (L/s)", "P1 (bar)", "flow", "gone"])
    site, said = init(tmp_path / "north", "--from", export, "--mqtt", mosquitto.url, "--wait", "300ms")
    found = {meter.tag: (meter.address, meter.unit) for meter in site.meters}
    assert found == {
        "A_FLOW": ("scada/a/flow", "L/s"),
        "b.flow": ("scada/b/flow", ""),
        "P1": ("scada/b/p1", "bar"),
    }
    assert "the columns flow and gone" in said


@pytest.mark.parametrize(
    ("name", "unit", "proposed"),
    [
        ("DMA1_J14_Pressure", "m", ("pressure", "J-14")),
        ("j_14", "m", ("pressure", "J-14")),
        ("J141", "m", ("", "")),
        ("T1", "m", ("level", "T1")),
        ("T1.Level", "%", ("other", "")),
        ("T1.Volume", "m3", ("other", "")),
        ("FT_10", "L/s", ("flow", "10")),
        ("P_10", "bar", ("pressure", "10")),
        ("Station_10_Flow", "L/s", ("flow", "")),
        ("Pump1.Running", "", ("status", "PUMP_1")),
        ("Pump1.FaultStatus", "", ("status", "")),
        ("Pump1.Speed", "rpm", ("speed", "")),
        ("Pump1.OutletPressure", "lbf/in²", ("pressure", "")),
        ("Pump1.FlowTotal", "m³", ("volume", "PUMP_1")),
        ("Pump1_flow_m3h", "", ("flow", "PUMP_1")),
        ("J14.PressureSetpoint", "bar", ("setting", "")),
    ],
)
def test_quantities_and_elements_are_proposed_by_name(name, unit, proposed):
    layout = Layout(
        nodes=("J-14", "T1", "10"),
        node_kinds=("junction", "tank", "junction"),
        links=("10", "PUMP_1"),
        link_kinds=("pipe", "pump"),
    )
    (row,) = propose_rows(Survey(signals=[Signal((name,), "a", "b", unit)]), Elements(layout))
    assert (row.quantity, row.element) == proposed


@given(st.lists(st.sampled_from(NASTY) | st.text(max_size=6), min_size=1, max_size=8))
@example(NASTY)
def test_any_name_stays_text_in_the_table(tmp_path_factory, names):
    signals = [Signal((name,), "plant", f"{name}/{at}", name, name) for at, name in enumerate(names)]
    rows = propose_rows(Survey(signals=[*signals, Signal(("last",), "plant", "ns=2;s=a  b")]), None)
    path = tmp_path_factory.getbasetemp() / "proposed.csv"
    path.write_bytes(as_csv(rows))
    assert [(m.tag, m.address) for m in read_meters(path)] == [(row.tag, row.address) for row in rows]
    cells = [cell for line in csv.reader(path.read_text("utf-8-sig").splitlines()) for cell in line]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@")) or not cell.isprintable()]


@given(st.sampled_from([*NASTY, "no", "0123", "1e3", "null", "a\n", "\u2028", "💧"]) | st.text())
def test_any_text_stays_text_in_yaml(text):
    assert yaml.safe_load(f"a: {as_yaml({'b': [text]})}") == {"a": {"b": [text]}}
