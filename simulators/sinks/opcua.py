"""An OPC UA server on loopback, with a read-only node for each tag."""

import asyncio
import math
from collections.abc import Sequence
from datetime import UTC
from typing import Self, cast
from urllib.parse import quote

from asyncua import ua
from asyncua.server.server import Server
from asyncua.ua.attribute_ids import AttributeIds

from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.times import to_datetime
from simulators.sinks.backlog import Backlog

NAMESPACE = "urn:mainswatch:simulated-plant"
_INDEX = ua.Int16(2)  # the first namespace after the server's own
_GOOD = ua.StatusCode()
_FAILED = ua.StatusCode("BadSensorFailure")
_NOT_YET = ua.StatusCode("BadWaitingForInitialData")


class OpcUaSink:
    """Writing waits whenever a subscriber's queue is full, for up to `patience` seconds.

    With port 0, a free one is taken; `url` gives it once the server has started.
    """

    def __init__(self, port: int, tags: Sequence[str], *, name: str = "opcua", patience: float = 60) -> None:
        self.port, self.tags, self.name, self._patience = port, tags, name, patience
        self._nodes = [ua.NodeId(ua.String(quote(tag, safe="")), _INDEX) for tag in tags]
        self._positions = {tag: position for position, tag in enumerate(tags)}

    @property
    def url(self) -> str:
        return f"opc.tcp://127.0.0.1:{self.port}"

    def address(self, tag: str) -> str:
        return self._nodes[self._positions[tag]].to_string()

    async def __aenter__(self) -> Self:
        self._server = server = Server()
        await server.init()
        server.set_endpoint(self.url)
        server.set_server_name("mainswatch simulated plant")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        await server.register_namespace(NAMESPACE)
        folder = await server.nodes.objects.add_folder(ua.NodeId(ua.Int32(1), _INDEX), "2:Meters")
        for tag, node in zip(self.tags, self._nodes, strict=True):
            await folder.add_variable(node, ua.QualifiedName(tag, _INDEX), 0.0, ua.VariantType.Double)
            await server.write_attribute_value(node, ua.DataValue(StatusCode=_NOT_YET))
        try:
            await server.start()
        except OSError as error:
            raise InputError(f"cannot serve {self.url}: {error.strerror}; choose another port") from error
        assert server.bserver is not None
        self.port = server.bserver.port
        self._backlog = Backlog(server, _INDEX, self._patience)
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                await self._backlog.cleared(acknowledged=True)
        finally:
            await self._server.stop()

    async def subscribed(self) -> None:
        while self._backlog.watched() < len(self._nodes):  # noqa: ASYNC110 - asyncua has no event for it
            await asyncio.sleep(0.05)

    async def send(self, readings: Readings) -> None:
        write = self._server.iserver.aspace.write_attribute_value
        now, room, instant, stamp = ua.DateTime.now(UTC), self._backlog.room(), None, None
        written = [0] * len(self._nodes)
        columns = readings.meter.tolist(), readings.time.tolist(), readings.value.tolist()
        for meter, time, value in zip(*columns, strict=True):
            if written[meter] >= room:
                await self.drain()
                room, written = self._backlog.room(), [0] * len(self._nodes)
            if time != instant:
                instant, stamp = time, cast("ua.DateTime", to_datetime(time))
            data = ua.DataValue(
                ua.Variant(value, ua.VariantType.Double),
                _GOOD if math.isfinite(value) else _FAILED,
                SourceTimestamp=stamp,
                ServerTimestamp=now,
            )
            await write(self._nodes[meter], AttributeIds.Value, data)
            written[meter] += 1

    async def drain(self) -> None:
        await self._backlog.cleared()
