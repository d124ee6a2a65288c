import pytest

from monitor.config import Config, load_config, read_config
from monitor.config.addresses import check_node_id, covers
from monitor.domain.errors import ConfigError
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import DAY, MINUTE, SECOND

BASE = """\
site: north
meters: meters.csv
sources:
  - name: plant
    opcua: {url: "opc.tcp://127.0.0.1:4840", security: none}
  - name: loggers
    mqtt: {url: "mqtt://127.0.0.1:1883", topics: ["scada/#"]}
"""
METERS = "tag,source,address,reporting\nA,plant,ns=2;s=A,\nB,loggers,scada/b,\nC,plant,i=7,periodic\n"


@pytest.fixture
def load(tmp_path):
    def load(config=BASE, meters=METERS, **options):
        (tmp_path / "site.yaml").write_text(config, encoding="utf-8")
        (tmp_path / "meters.csv").write_text(meters, encoding="utf-8")
        return load_config(tmp_path / "site.yaml", **options)

    return load


def test_defaults(load, tmp_path):
    site = load(BASE + "alerts: {mqtt: {url: 'mqtt://127.0.0.1'}}\nhttp:\n")
    assert site.settings == Settings(step=MINUTE, learn=14 * DAY, lateness=2 * MINUTE, clock=Clock.WALL)
    config = site.config
    assert (config.analysis.every, config.http.host, config.http.port) == (MINUTE, "127.0.0.1", 9810)
    assert (config.state_dir, config.alerts.mqtt.topic) == (tmp_path / "state", "mainswatch/north")
    assert [meter.reporting for meter in site.meters] == ["on_change", "auto", "periodic"]


def test_a_config_can_be_read_while_its_meters_table_is_broken(load, tmp_path):
    with pytest.raises(ConfigError, match="no `tag` column"):
        load(meters="half,saved\n")
    assert read_config(tmp_path / "site.yaml").state_dir == tmp_path / "state"


def test_defaults_follow_the_step(load):
    analysis = load(BASE + "analysis: {step: 5s}").config.analysis
    assert (analysis.every, analysis.lateness) == (5 * SECOND, 10 * SECOND)
    assert load(BASE + "analysis: {lateness: 0s, window: 20d}").settings.lateness == 0


@pytest.mark.parametrize("name", ["0123", "NO", "1e3", "2025-01-01", "1.10", "Zürich Süd"])
def test_values_stay_as_typed(load, name):
    assert load(BASE.replace("north", name)).config.site == name


def test_aliases_and_merges(load):
    config = BASE.replace("mqtt: {", "mqtt: &broker {") + "  - {name: more, mqtt: {<<: *broker, topics: [x]}}"
    mqtt = load(config).config.sources[2].mqtt
    assert (mqtt.url, mqtt.topics) == ("mqtt://127.0.0.1:1883", ("x",))


def test_replay_needs_no_sources(load):
    config = "site: north\nmeters: meters.csv\n"
    assert load(config, "tag\nA\n", live=False).meters[0].tag == "A"
    with pytest.raises(ConfigError, match="nothing to read"):
        load(config, "tag\nA\n")


def test_either_network(load, tmp_path):
    assert load(BASE + "network: {inp: meters.csv}").config.network.inp == tmp_path / "meters.csv"
    assert load(BASE + "network: {linear: {matrix: meters.csv}}").config.network.linear.matrix.is_file()


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))
MISTAKES = [
    (BASE + "analysis:\n  stepp: 1m", 9, "did you mean 'step'"),
    (BASE + "site: south", 8, "already set on line 1"),
    (BASE + "analysis:\n  step: 12:30", 9, "'12:30' is not a duration"),
    (BASE + "analysis:\n  step: 60", 9, "a number and a unit"),
    (BASE + "analysis:\n  step: 10ms", 9, "at least 100ms"),
    (BASE + "analysis:\n  window: 1d", 9, "at least `learn`"),
    (BASE + "analysis:\n  learn: 999999999w", 9, "too long"),
    (BASE + "analysis:\n  clock: wal", 9, "did you mean 'wall'"),
    (BASE + "analysis:\n\tstep: 1m", 9, "spaces instead of tabs"),
    (BASE + "analysis: {step:1m}", 8, "space after the colon"),
    (BASE + "analysis: 1m", 8, "key: value"),
    (BASE + "timezone: london", 8, "did you mean 'Europe/London'"),
    (BASE + "timezone: 'UTC\n\n\n", 8, "not valid YAML"),
    (BASE + "http: {listen: 9810}", 8, "HOST:PORT"),
    (BASE + "network: {inp: no.inp}", 8, "there is no file"),
    (BASE + "network: {}", 8, "either `inp` or `linear`"),
    (BASE + "state_dir: !include x", 8, "not supported"),
    (BASE + 'state_dir: "a\\0b"', 8, "control character"),
    (BASE + "alerts: {mqtt: {url: 'mqtt://127.0.0.1', topic: a/#}}", 8, "wildcard"),
    (BASE + "  - name: third", 8, "a source has one protocol"),
    (BASE + "x: &x [*x]", 8, "past the limit"),
    (BASE + "x: " + "[" * 2000, None, "nested past"),
    (BOMB, 6, "past the limit"),
    (BASE.replace("north", "a/#"), 1, "cannot be used in topics"),
    (BASE.replace("meters.csv", "meter.csv"), 2, "did you mean 'meters.csv'"),
    (BASE.replace("loggers", "plant"), 6, "another source"),
    (BASE.replace("opc.tcp", "http"), 5, "opc.tcp://HOST"),
    (BASE.replace('["scada/#"]', "scada/#"), 7, "takes a list"),
    (BASE.replace("scada/#", "scada#"), 7, "not a topic filter"),
    (BASE.replace("site: north\n", ""), 1, "site: this key is missing"),
    ("", 1, "empty"),
    ("- a", 1, "key: value"),
]


@pytest.mark.parametrize(("config", "line", "remedy"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_names_its_line_and_remedy(load, config, line, remedy):
    with pytest.raises(ConfigError) as caught:
        load(config)
    assert remedy in caught.value.problem
    assert (caught.value.path.name, caught.value.line) == ("site.yaml", line)


def test_no_security_must_be_written_out(load):
    assert load(BASE.replace(", security: none", "")).config.sources[0].opcua.security == "sign_and_encrypt"


def test_a_password_in_a_url_is_refused_and_not_repeated(load):
    with pytest.raises(ConfigError, match="password") as caught:
        load(BASE.replace("mqtt://", "mqtt://me:swordfish@"))
    assert "swordfish" not in str(caught.value)


@pytest.mark.parametrize(
    ("row", "remedy"),
    [
        ("D,plnt,i=1", "did you mean 'plant'"),
        ("D,,i=1", "`source` column is empty"),
        ("D,plant,", "`address` column is empty"),
        ("D,plant,PS1.Flow", "not an OPC UA node id"),
        ("D,loggers,other/d", "would never arrive"),
        ("D,loggers,scada/+", "wildcard"),
        ("D,loggers,scada/b", "address of B on line 3"),
    ],
)
def test_live_meters_need_an_address_that_works(load, row, remedy):
    with pytest.raises(ConfigError, match=f"meters.csv:5: .*{remedy}"):
        load(meters=METERS + row)


def test_node_ids():
    for good in (
        "i=85",
        "ns=2;s=A;B",
        "nsu=http://x/y;i=4",
        "ns=1;b=QUI=",
        "g=09087e75-8e5e-499b-954f-f2a9603db28a",
    ):
        assert check_node_id(good) == good
    for bad in ("ns=2", "ns=x;i=1", "ns=70000;i=1", "i=4294967296", "ns=2;s=", "ns=2;g=1", "ns=2,s=A"):
        with pytest.raises(ValueError, match="node id"):
            check_node_id(bad)


def test_topic_filters():
    for pattern, topic in [
        ("a/#", "a"),
        ("a/#", "a/b/c"),
        ("+/b", "a/b"),
        ("#", "a"),
        ("$share/g/a/+", "a/b"),
    ]:
        assert covers(pattern, topic)
    for pattern, topic in [("a/+", "a"), ("a/+", "a/b/c"), ("a/#", "ab"), ("#", "$SYS/x"), ("a/b/#", "a")]:
        assert not covers(pattern, topic)


def test_every_key_of_the_json_schema_is_described():
    schema = Config.model_json_schema()
    keys = [
        key
        for section in (schema, *schema["$defs"].values())
        for key in section.get("properties", {}).items()
    ]
    assert len(keys) > 25
    assert [name for name, key in keys if not key.get("description")] == []
