"""Acknowledgements while the disk refuses, to a broker that lets only so many messages wait."""

import asyncio
from types import SimpleNamespace

import pytest

from monitor.broker import IN_FLIGHT
from monitor.ingest.inbox import Taken
from monitor.runtime.receipts import LEAST_SILENCE_SECONDS, Receipts


async def send(window, rate, seconds, quiet):
    """Gives how many were delivered and acknowledged, and the entries that the journal took on itself."""
    noted, acknowledged, delivered, second = [], [], 0, 0

    async def answer_for(positions):
        noted.extend(positions)

    def receipt(position, count):
        return lambda: acknowledged.extend([position in noted] * count)

    journal = SimpleNamespace(last=0, answer_for=answer_for)
    receipts = Receipts(journal, lambda: second)
    for second in range(seconds + quiet):
        if count := min(rate * min(second + 1, seconds), len(acknowledged) + window) - delivered:
            journal.last, delivered = journal.last + 1, delivered + count
            receipts.add(Taken([], [receipt(journal.last, count)], {"loggers": [0] * count}))
        await receipts.not_stored()
    assert all(acknowledged)
    early = len(acknowledged)
    receipts.stored(journal.last)
    assert len(acknowledged) == delivered
    return delivered, early


@pytest.mark.parametrize(
    ("window", "rate", "quiet", "acknowledged"),
    [
        (IN_FLIGHT, 2, 0, 0),
        (IN_FLIGHT, 2, 10 * int(LEAST_SILENCE_SECONDS), 2),  # it may have been at its limit
        (IN_FLIGHT, 100, 0, 300 * 100 - IN_FLIGHT * 9 // 10),
        (20, 2, 0, 300 * 2),
    ],
)
def test_only_what_would_stop_the_broker_is_acknowledged_and_that_is_noted_first(
    window, rate, quiet, acknowledged
):
    assert asyncio.run(send(window, rate, 300, quiet)) == (300 * rate, acknowledged)
