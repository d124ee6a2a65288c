"""Reading every node again and again, for servers that subscribe badly."""

import asyncio
import time
from collections.abc import Sequence
from typing import NoReturn

from asyncua import ua
from asyncua.ua.attribute_ids import AttributeIds

from monitor.ingest.opcua import nodes
from monitor.ingest.opcua.binary import packed_reads, read_request, read_results
from monitor.ingest.opcua.changes import Changes
from monitor.ingest.opcua.session import Session

_IDLE_SECONDS = 5.0  # between signs of life, which also keep the session
_CACHED = 2**31 - 1  # the MaxAge that asks for no read of the device


async def read_values(
    session: Session, ids: Sequence[ua.NodeId], attribute: AttributeIds = AttributeIds.Value
) -> list[ua.DataValue]:
    async def read(chunk: list[ua.NodeId]) -> list[ua.DataValue]:
        wanted = [ua.ReadValueId(node, attribute) for node in chunk]
        return await session.client.uaclient.read(
            ua.ReadParameters(_CACHED, ua.TimestampsToReturn.Both, wanted)
        )

    return await session.in_chunks(ids, read)


async def poll(session: Session, wanted: nodes.Nodes, seconds: float, max_age: float) -> NoReturn:
    """The server may answer from its cache with values up to `max_age` milliseconds old."""

    async def read(chunk: list[bytes]) -> Changes:
        return read_results(await session.send(read_request(chunk, max_age)))

    feed, next_try, unknown, reads = wanted.feed, 0.0, set(wanted.addresses), []
    wanted.ids.clear()
    while True:
        began = time.monotonic()
        if unknown and began >= next_try:
            next_try = began + nodes.RETRY_SECONDS
            found = await wanted.resolve(session.client, unknown)
            unknown -= set(found)
            reads += packed_reads(wanted.ids[meter] for meter in found)
        changes = Changes.join(await session.by_chunk(reads, read))
        changes.meter[:] = list(wanted.ids)
        feed.connected()
        wanted.vanished.clear()
        wanted.withdraw(unknown)
        wanted.take(changes)
        if feed.refused:
            for meter in wanted.ids.keys() - wanted.vanished:
                wanted.accept(meter)
        await feed.room()
        while began + seconds - time.monotonic() > _IDLE_SECONDS:
            await asyncio.sleep(_IDLE_SECONDS)
            await session.client.nodes.server_state.read_value()
        await asyncio.sleep(began + seconds - time.monotonic())
