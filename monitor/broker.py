"""How we connect to an MQTT broker, for readings in and alerts out alike."""

import hashlib
import socket
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from monitor.config.connections import MqttBroker

KEEPALIVE_SECONDS = 10


def new_client(broker: MqttBroker | str, identity: str) -> Client:
    """A client that is aimed at a broker, or its bare URL, and not yet connected.

    Its id is the same at each start on one host, so a new connection displaces a half-dead one,
    whose last will would otherwise arrive after we had said `online`.
    """
    digest = hashlib.sha256(repr((socket.gethostname(), identity)).encode()).hexdigest()
    client = Client(CallbackAPIVersion.VERSION2, f"mainswatch{digest[:13]}")  # brokers must accept 23
    parts = urlsplit(broker if isinstance(broker, str) else broker.url)
    client.connect_async(parts.hostname or "", parts.port or 1883, KEEPALIVE_SECONDS)
    return client
