import pytest

from monitor.config import connections
from monitor.ingest.mqtt import MqttSource
from monitor.ingest.opcua import OpcUaSource
from tests.ingest.watching import DATA, WALL, Watch


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr("monitor.ingest.source.FIRST_RETRY_SECONDS", 0.02)
    monkeypatch.setattr("monitor.ingest.source.LAST_RETRY_SECONDS", 0.2)
    monkeypatch.setattr("monitor.ingest.opcua.nodes.RETRY_SECONDS", 0.1)
    monkeypatch.setattr("monitor.ingest.opcua.history._LOOK_SECONDS", 0.05)
    monkeypatch.setattr("monitor.ingest.opcua.subscription.KEEPALIVE_SECONDS", 1)


@pytest.fixture
def watch_opcua(loop, tmp_path):
    """Call with a port, node ids, and the source's keys."""

    def start(port, *nodes, journalled=None, security="none", settings=DATA, **keys):
        link = connections.OpcUaSource(url=f"opc.tcp://127.0.0.1:{port}", security=security, **keys)
        return Watch(
            loop, OpcUaSource(link, dict(enumerate(nodes)), settings, tmp_path / "state", journalled)
        )

    return start


@pytest.fixture
def watch_mqtt(loop, tmp_path):
    """Call with a port, addresses, and the source's keys."""

    def start(
        port,
        *addresses,
        settings=WALL,
        scheme="mqtt",
        journalled=None,
        watch=None,
        identity="test",
        on_change=(),
        **keys,
    ):
        link = connections.MqttSource(url=f"{scheme}://127.0.0.1:{port}", **{"topics": ["scada/#"]} | keys)
        meters = dict(enumerate(addresses or ("scada/a", "scada/b")))
        source = MqttSource(link, meters, settings, tmp_path / "state", identity, journalled, on_change)
        return Watch(loop, source, **watch or {})

    return start
