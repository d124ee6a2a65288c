"""The demo's own MQTT broker, and a subscriber to it."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Callable

from amqtt.broker import Broker

from monitor.broker import new_client


@contextlib.asynccontextmanager
async def embedded_broker() -> AsyncIterator[str]:
    """Gives its URL."""
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)  # it warns of every client that leaves
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": address}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    try:
        yield f"mqtt://{address}"
    finally:
        await broker.shutdown()


@contextlib.asynccontextmanager
async def subscriber(url: str, topic: str, heard: Callable[[bytes], None]) -> AsyncIterator[None]:
    loop, client = asyncio.get_running_loop(), new_client(url, "demo subscriber")
    client.on_connect = lambda *_: client.subscribe(topic, qos=1)  # type: ignore[assignment]
    client.on_message = lambda _client, _data, message: loop.call_soon_threadsafe(
        heard, bytes(message.payload)
    )  # type: ignore[assignment]
    client.loop_start()
    try:
        yield
    finally:
        client.disconnect()
        await asyncio.to_thread(client.loop_stop)
