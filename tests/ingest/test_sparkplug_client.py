"""Against Eclipse Tahu's sparkplug-client, through Mosquitto."""

import pytest

from tests.peers import Peer
from tests.servers import until

pytest_plugins = ["tests.servers"]

SOURCE = {"format": "sparkplug", "topics": ["spBv1.0/town/#"]}
LEVEL = {"name": "Tank/Level", "alias": 1, "type": "Double", "value": 3.1}


@pytest.fixture
def edge():
    peer = Peer("sparkplug.js")
    yield peer
    peer.kill()


def test_a_nodes_life(watch_mqtt, mosquitto, edge):
    numbers = {"Int8": -5, "Int16": -300, "Int32": -5, "Int64": -(2**40), "UInt8": 250, "UInt16": 65_000}
    numbers |= {"UInt32": 4_294_967_291, "UInt64": 2**40, "Float": 0.5, "Boolean": True, "String": "4.5"}
    metrics = [{"name": kind, "type": kind, "value": value} for kind, value in numbers.items()]
    motor = {
        "name": "Motor",
        "type": "Template",
        "value": {"templateRef": "M", "metrics": [LEVEL | {"value": 9}]},
    }
    addresses = [f"town/ps1/pump#{name}" for name in (*numbers, "Motor/Tank/Level")]
    watch = watch_mqtt(mosquitto.port, "town/ps1#Tank/Level", *addresses, **SOURCE)
    watch.first(1)
    edge.start(mosquitto.url, [LEVEL], {"pump": [*metrics, motor]})
    assert [value for _, _, value in watch.first(14)[1:]] == [3.1, *map(float, numbers.values()), 9]

    by_alias = {"alias": 1, "type": "Double"}
    edge.data([by_alias | {"value": 3.2}], {"compress": True, "algorithm": "GZIP"})
    edge.data([by_alias | {"value": 3.3, "properties": {"Quality": {"type": "Int32", "value": 500}}}])
    edge.data([by_alias | {"value": 3.4}], {"compress": True})
    edge.deviceDeath("pump")
    until(lambda: watch.values(12) == [9, None])
    assert watch.values(0) == [3.1, 3.2, None, 3.4]
    edge.kill()
    until(lambda: watch.values(0) == [3.1, 3.2, None, 3.4, None])
    assert watch.rejected() == {"bad_quality": 1}


def test_joining_late_asks_for_a_birth_only_where_allowed(watch_mqtt, mosquitto, edge):
    edge.start(mosquitto.url, [LEVEL], {})
    commands = mosquitto.subscribe("spBv1.0/town/NCMD/#")
    watch = watch_mqtt(mosquitto.port, "town/ps1#Tank/Level", **SOURCE)
    watch.first(1)
    edge.data([{"alias": 1, "type": "Double", "value": 3.2}])
    until(lambda: watch.rejected() == {"no_birth": 1})
    assert watch.seen() == ["up"]
    watch.stop()
    watch = watch_mqtt(mosquitto.port, "town/ps1#Tank/Level", rebirth=True, **SOURCE)
    until(lambda: watch.values() == [3.1])
    assert len(until(lambda: commands)) == 1

    mosquitto.stop()
    until(lambda: watch.values() == [3.1, None])
    mosquitto.start()
    until(lambda: watch.values()[-1] == 3.1)


def test_values_from_before_our_restart_are_withdrawn(watch_mqtt, mosquitto):
    watch = watch_mqtt(mosquitto.port, "town/ps1#Tank/Level", journalled=50 * 10**6, **SOURCE)
    assert watch.first(2) == [(0, 50.000001, None), "up"]
