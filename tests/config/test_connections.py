import re

import pytest

from monitor.config import load_config, read_config
from monitor.domain.errors import ConfigError
from monitor.domain.meters import Reporting

MQTT = "mqtt: {url: 'mqtt://127.0.0.1', topics: ['scada/#', 'spBv1.0/g/+/n/#', 'spBv1.0/h/NDATA/#'], %s}"
OPCUA = "opcua: {url: 'opc.tcp://127.0.0.1', %s}"


def load(folder, link, address="scada/a"):
    (folder / "meters.csv").write_text(f"tag,source,address\nA,s,{address}\n")
    (folder / "site.yaml").write_text(f"site: north\nmeters: meters.csv\nsources:\n  - name: s\n    {link}\n")
    return load_config(folder / "site.yaml")


@pytest.mark.parametrize(
    "secret", ["swordfish", "{swordfish}", "[swordfish]", "{file: meters.csv, swordfish: 1}"]
)
def test_a_secret_written_in_the_config_is_refused_and_not_repeated(tmp_path, secret):
    with pytest.raises(ConfigError, match=r":5: .*\{file: PATH\}") as caught:
        load(tmp_path, MQTT % f"username: me, password: {secret}")
    assert "swordfish" not in str(caught.value)


@pytest.mark.parametrize(
    ("link", "address", "remedy"),
    [
        (MQTT % "password: {credential: x}", "scada/a", "goes with `username`"),
        (MQTT % "username: me, password: {credential: ../x}", "scada/a", "plain name"),
        (MQTT % "trust: meters.csv", "scada/a", "mqtts://"),
        (MQTT % "version: 4", "scada/a", "not a choice"),
        (MQTT % "rebirth: true", "scada/a", "unless the format is `sparkplug`"),
        (MQTT % "format: json, paths: {value: 'a..b'}", "scada/a", "not a JMESPath"),
        (MQTT % "format: json, paths: {value: 'nonesuch(a)'}", "scada/a", "not a JMESPath"),
        (MQTT % "format: plain", "scada/a#b", "wildcard"),
        (MQTT % "format: kepware", "scada/a", "TOPIC#NAME"),
        (MQTT % "format: neuron", "other#flow", "would never arrive"),
        (MQTT % "format: sparkplug", "spBv1.0/g/NDATA/n#flow", "GROUP/NODE#METRIC"),
        (MQTT % "format: sparkplug", "h/n#flow", "NBIRTH/n' would never arrive"),
        (OPCUA % "security: none, trust: meters.csv", "i=1", "no effect"),
        (OPCUA % "certificate: meters.csv", "i=1", "goes with `key`"),
        (OPCUA % "poll: 0s", "i=1", "at least 100ms"),
    ],
)
def test_a_mistake_has_its_remedy(tmp_path, link, address, remedy):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, link, address)
    assert remedy in caught.value.problem


def test_a_sparkplug_value_stands_until_it_changes(tmp_path):
    site = load(tmp_path, MQTT % "format: sparkplug, version: 3.1.1", "g/n/d#Tank/Level #2")
    assert site.meters[0].reporting is Reporting.ON_CHANGE


@pytest.mark.parametrize(
    "layout",
    [
        "{url: 'mqtt://b', username: me, password: %s}",
        "\n    url: mqtt://b\n    username: me\n    password: %s",
    ],
)
def test_no_character_in_such_a_secret_gets_it_repeated(tmp_path, layout):
    config = tmp_path / "config.yaml"
    for mark in [*",:{}[]*&!|>%@`#?-'\"", "!!", "!a!", ": ", ", ", " #", '"\\', "!<", "!%"]:
        for secret in (f"{mark}Zq7", f"Zq7{mark}Zq7", f"{mark}Zq7{mark}", f"{mark}Zq7,Zq7"):
            config.write_text(f"site: s\nmeters: config.yaml\nalerts:\n  mqtt: {layout % secret}\n")
            try:
                read_config(config)
            except ConfigError as error:
                said = str(error).removeprefix(str(config))
                assert not re.search("Z|q7", said), (secret, said)
