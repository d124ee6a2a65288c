"""Reading every node again and again, for servers that subscribe badly."""

import asyncio
import time
from collections.abc import Sequence
from typing import NoReturn

from asyncua import ua
from asyncua.ua.attribute_ids import AttributeIds

from monitor.ingest.opcua import nodes
from monitor.ingest.opcua.session import Session

_IDLE_SECONDS = 5.0  # between signs of life, which also keep the session


async def read_values(
    session: Session, ids: Sequence[ua.NodeId], attribute: AttributeIds = AttributeIds.Value
) -> list[ua.DataValue]:
    async def read(chunk: list[ua.NodeId]) -> list[ua.DataValue]:
        wanted = [ua.ReadValueId(node, attribute) for node in chunk]
        return await session.client.uaclient.read(ua.ReadParameters(0, ua.TimestampsToReturn.Both, wanted))

    return await session.in_chunks(ids, read)


async def poll(session: Session, wanted: nodes.Nodes, seconds: float) -> NoReturn:
    feed, next_try = wanted.feed, 0.0
    wanted.ids.clear()
    while True:
        began = time.monotonic()
        unknown = wanted.addresses.keys() - wanted.ids.keys()
        if unknown and began >= next_try:
            next_try = began + nodes.RETRY_SECONDS
            unknown -= set(await wanted.resolve(session.client, unknown))
        values = await read_values(session, list(wanted.ids.values()))
        feed.connected()
        wanted.vanished.clear()
        samples = wanted.withdraw(unknown) + wanted.decode(map(nodes.change_of, wanted.ids, values))
        if feed.refused:
            for meter in wanted.ids.keys() - wanted.vanished:
                wanted.accept(meter)
        await feed.deliver(samples)
        while began + seconds - time.monotonic() > _IDLE_SECONDS:
            await asyncio.sleep(_IDLE_SECONDS)
            await session.client.nodes.server_state.read_value()
        await asyncio.sleep(began + seconds - time.monotonic())
