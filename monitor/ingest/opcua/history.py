"""Fills gaps from the server's history, beside the live readings.

It asks for one node at a time, which is light on the server and within any of its limits.
"""

import asyncio
import logging
from typing import NoReturn

from asyncua import ua
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors._base import UaStatusCodeError

from monitor.domain.times import to_datetime
from monitor.ingest.opcua.binary import read_history
from monitor.ingest.opcua.gaps import Gap, GapFile
from monitor.ingest.opcua.nodes import Nodes
from monitor.ingest.opcua.session import Session
from monitor.ingest.source import describe

log = logging.getLogger(__name__)

PAGE = 2000  # values
_LOOK_SECONDS = 0.5
_NO_HISTORY = {
    StatusCodes.BadHistoryOperationUnsupported,
    StatusCodes.BadNotImplemented,
    StatusCodes.BadNotSupported,
    StatusCodes.BadNotReadable,
    StatusCodes.BadNoData,
}


async def fill_gaps(session: Session, nodes: Nodes, file: GapFile, longest: int) -> NoReturn:
    """When the link fails this is cancelled, and what is left of the gaps waits for the next connection."""
    feed = nodes.feed
    while True:
        file.note_if_due()
        if not (nodes.gaps and feed.up):
            await asyncio.sleep(_LOOK_SECONDS)
            continue
        gap = nodes.gaps[0]
        gap.after = max(gap.after, gap.before - longest)
        try:
            if gap.after < gap.before and gap.meter in nodes.ids:
                await _fill(session, nodes, gap)
        except ConnectionError:
            await asyncio.sleep(_LOOK_SECONDS)
            continue
        except Exception as error:
            code = error.code if isinstance(error, UaStatusCodeError) else None
            if code == StatusCodes.BadServiceUnsupported:  # the only answer that speaks for every node
                nodes.gaps.clear()
                continue
            if code not in _NO_HISTORY:
                address = nodes.addresses[gap.meter]
                log.warning("source %s: no history of %r: %s", feed.name, address, describe(error))
        if nodes.gaps and nodes.gaps[0] is gap:
            nodes.gaps.popleft()


async def _fill(session: Session, nodes: Nodes, gap: Gap) -> None:
    node = ua.HistoryReadValueId(nodes.ids[gap.meter])
    wanted = ua.HistoryReadParameters(ReleaseContinuationPoints=False, NodesToRead=[node])
    wanted.HistoryReadDetails = ua.ReadRawModifiedDetails(
        False, to_datetime(gap.after), to_datetime(gap.before), PAGE, False
    )
    while True:
        changes, node.ContinuationPoint = read_history(
            await session.send(ua.HistoryReadRequest(Parameters=wanted))
        )
        nodes.take_history(gap, changes)
        await nodes.feed.room()
        if not node.ContinuationPoint:
            return
