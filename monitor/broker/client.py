"""Who we are to a broker, and how we log in."""

import hashlib
import socket
import ssl
from typing import Any, NoReturn
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from monitor.certificates import expiry, read_certificates
from monitor.config.connections import MqttBroker
from monitor.domain.times import SECOND

KEEPALIVE_SECONDS = 10
SESSION_SECONDS = 7 * 24 * 3600
IN_FLIGHT = 20_000  # acknowledgements wait for the journal, which must not set the broker's pace
SMALLEST_WINDOW = 10  # no common broker stops sending before this many are unacknowledged


def made_id(identity: str) -> str:
    digest = hashlib.sha256(repr((socket.gethostname(), identity)).encode()).hexdigest()
    return f"mainswatch{digest[:13]}"  # brokers must accept 23


def new_client(broker: MqttBroker | str, identity: str, lasting: bool = False) -> Client:
    """A client that is aimed at a broker, or its bare URL, and not yet connected.

    Its id is the same at each start on one host, so a new connection displaces a half-dead one,
    whose last will would otherwise arrive after we had said `online`. The broker keeps the session of a
    `lasting` one between connections. It speaks 3.1.1 unless the version is 5.
    """
    link = MqttBroker(url=broker) if isinstance(broker, str) else broker
    name = link.client_id or made_id(identity)
    parts = urlsplit(link.url)
    host, port = parts.hostname or "", parts.port or (8883 if link.tls else 1883)
    if link.version == "5":
        client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTProtocolVersion.MQTTv5)
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        if lasting:
            wishes.SessionExpiryInterval, wishes.ReceiveMaximum = SESSION_SECONDS, IN_FLIGHT
        client.connect_async(host, port, KEEPALIVE_SECONDS, clean_start=not lasting, properties=wishes)
    else:
        client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not lasting)
        client.connect_async(host, port, KEEPALIVE_SECONDS)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if link.tls else None  # verifies chain and host name
    if context:
        client.tls_set_context(context)

    def log_in(client: Client, _data: Any) -> None:
        """Before each connection, so that an unreadable file is that connection's failure, and no more."""
        if link.username is not None:
            client.username_pw_set(link.username, link.password.text() if link.password else None)
        if context:
            _load(context, link)

    client.on_pre_connect = log_in
    return client


def _load(context: ssl.SSLContext, link: MqttBroker) -> None:
    if link.trust:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # so the broker's own certificate will do
        context.load_verify_locations(cadata=b"".join(read_certificates(link.trust)))
    else:
        context.load_default_certs()
    if link.certificate and link.key:
        key = link.key.path()
        try:
            context.load_cert_chain(link.certificate, key, _no_passphrase)
        except OSError as error:
            raise OSError(
                f"{link.certificate} and {key} cannot be used ({error}): "
                "give a PEM certificate and its own key, with no passphrase"
            ) from None


def _no_passphrase() -> NoReturn:
    """Without this, OpenSSL would wait for one at the terminal."""
    raise OSError("the key is encrypted")


def certificate_expiries(broker: MqttBroker, client: Client) -> dict[str, int]:
    """When the certificates of an open connection expire, by role."""
    expiries = {}
    if isinstance(link := client.socket(), ssl.SSLSocket) and (shown := link.getpeercert()):
        expiries["server"] = ssl.cert_time_to_seconds(str(shown["notAfter"])) * SECOND
    if broker.certificate:
        expiries["client"] = expiry(read_certificates(broker.certificate)[0])
    if broker.trust:
        expiries["authority"] = max(map(expiry, read_certificates(broker.trust)))
    return expiries
