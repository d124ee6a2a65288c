import asyncio
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.server.history import HistoryManager
from asyncua.server.internal_session import InternalSession
from asyncua.server.internal_subscription import InternalSubscription
from asyncua.server.subscription_service import SubscriptionService

from monitor.domain.times import MINUTE
from monitor.ingest.inbox import now
from tests.ingest.watching import WALL
from tests.servers import Cable, until

pytest_plugins = ["tests.servers"]


def test_every_change_of_a_burst_arrives_with_its_own_stamp(watch_opcua, opcua):
    watch = watch_opcua(opcua.port, opcua.add("burst", 5.0, stamp=1))
    assert watch.first(2) == ["up", (0, 1, 5.0)]
    opcua.write(*(("burst", float(n // 2), n) for n in range(2, 302)))
    assert watch.first(302)[2:] == [(0, n, n // 2) for n in range(2, 302)]


def test_a_publication_in_several_parts_is_one_batch(watch_opcua, opcua, monkeypatch):
    monkeypatch.setattr(
        InternalSubscription, "max_notifications_per_publish", property(lambda _: 3, print), False
    )
    watch = watch_opcua(opcua.port, opcua.add("part1"), opcua.add("part2"))
    watch.first(3)
    sizes = []
    put = watch.inbox.put
    watch.inbox.put = lambda batch: (sizes.append(len(batch.meter)), put(batch))
    opcua.write(*((name, float(n), n) for n in range(2, 12) for name in ("part1", "part2")))
    watch.first(23)
    assert sizes == [20]


def test_what_is_not_a_good_number_becomes_nan_and_is_counted(watch_opcua, opcua):
    watch = watch_opcua(
        opcua.port, opcua.add("quality", 5.0), opcua.add("on", True), opcua.add("word", "off")
    )
    assert watch.first(4)[1:] == [(0, 1, 5.0), (1, 1, 1.0), (2, 1, None)]
    opcua.write(("quality", 5.0, 2), status="UncertainLastUsableValue")
    opcua.write(("quality", float("nan"), 3), ("quality", 6.0, 9))
    opcua.write(("quality", 6.0, 4), status="BadSensorFailure")
    assert watch.first(8)[4:] == [(0, 2, None), (0, 3, None), (0, 9, 6.0), (0, 9, None)]
    assert watch.rejected() == {"bad_quality": 2, "not_a_number": 1, "malformed": 1}


def test_with_no_source_stamp_a_value_is_of_now_and_a_fault_outdates_nothing_to_come(watch_opcua, opcua):
    node, before = opcua.add("unstamped"), now() / 1e6
    opcua.write(("unstamped", None, None), status="BadWaitingForInitialData")
    watch = watch_opcua(opcua.port, node)
    until(watch.rejected)
    opcua.write(("unstamped", 1.0, 5))
    opcua.write(("unstamped", None, None), status="BadNoCommunication")
    opcua.write(("unstamped", 2.0, None))
    *earlier, (_, stamp, value) = watch.first(4)
    assert earlier == ["up", (0, 5, 1.0), (0, 5, None)]
    assert value == 2.0
    assert before <= stamp <= now() / 1e6


def test_a_bad_node_is_named_and_retried_while_the_rest_flow(watch_opcua, opcua, caplog):
    opcua.add("early", 1.0)
    watch = watch_opcua(opcua.port, "ns=2;s=late", "nsu=urn:plant;s=early", "nsu=urn:absent;s=early")
    assert watch.first(2) == ["up", (1, 1, 1.0)]
    assert watch.feed.refused.keys() == {"ns=2;s=late", "nsu=urn:absent;s=early"}
    assert "'ns=2;s=late': BadNodeIdUnknown" in caplog.text
    opcua.add("late", 4.2)
    until(lambda: (0, 1, 4.2) in watch.seen())
    assert watch.feed.refused.keys() == {"nsu=urn:absent;s=early"}
    assert watch.rejected() == {"bad_node": 2}


def test_a_node_that_is_deleted_and_made_again_comes_back(watch_opcua, opcua):
    watch = watch_opcua(opcua.port, opcua.add("remade", 1.0))
    watch.first(2)
    opcua.remove("remade")
    assert watch.first(3)[2][2] is None
    opcua.add("remade", 2.0)
    until(lambda: (0, 1, 2.0) in watch.seen())


def test_a_node_missing_after_an_outage_has_its_value_withdrawn(loop, watch_opcua, opcua):
    cable = Cable(loop, opcua.port)
    watch = watch_opcua(cable.port, opcua.add("stays", 1.0), opcua.add("goes", 2.0))
    watch.first(3)
    cable.cut()
    watch.first(4)
    opcua.remove("goes")
    cable.mend()
    assert watch.first(6)[3:] == ["down", "up", (1, 1, None)]


def test_a_subscription_dropped_on_an_open_connection_is_down_then_made_again(watch_opcua, opcua):
    watch = watch_opcua(opcua.port, opcua.add("dropped", 1.0))
    watch.first(2)
    opcua.drop_subscriptions()
    opcua.write(("dropped", 4.2, 2))
    assert watch.first(5)[2:] == ["down", "up", (0, 2, 4.2)]


def test_a_frozen_link_is_down_and_heals(loop, watch_opcua, opcua):
    cable = Cable(loop, opcua.port)
    watch = watch_opcua(cable.port, opcua.add("frozen", 1.0))
    watch.first(2)
    cable.frozen = True
    assert watch.first(3)[2] == "down"
    cable.cut()  # or an attempt that the frozen link swallowed would have to time out
    cable.mend()
    opcua.write(("frozen", 2.0, 2))
    assert watch.first(5)[3:] == ["up", (0, 2, 2.0)]


def test_a_notification_that_cannot_be_had_again_is_counted_and_the_current_value_fetched(watch_opcua, opcua):
    watch = watch_opcua(opcua.port, opcua.add("skipped", 1.0))
    watch.first(2)
    for subscription in opcua.server.iserver.subscription_service.subscriptions.values():
        subscription._notification_seq += 1
    opcua.write(("skipped", 2.0, 2))
    assert watch.first(5)[2:] == ["down", "up", (0, 2, 2.0)]
    assert watch.rejected() == {"overflow": 1}


def test_items_are_created_within_a_servers_limit_and_without_a_filter_it_refuses(
    watch_opcua, opcua, monkeypatch
):
    create = SubscriptionService.create_monitored_items

    async def fussy(self, parameters, *rest):
        items = parameters.ItemsToCreate
        if len(items) > 4:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadTooManyOperations)
        if any(isinstance(item.RequestedParameters.Filter, ua.DataChangeFilter) for item in items):
            refusal = ua.StatusCode(ua.StatusCodes.BadMonitoredItemFilterUnsupported)
            return [ua.MonitoredItemCreateResult(refusal) for _ in items]
        return await create(self, parameters, *rest)

    monkeypatch.setattr(SubscriptionService, "create_monitored_items", fussy)
    watch = watch_opcua(opcua.port, *(opcua.add(f"chunk{n}", float(n)) for n in range(11)))
    assert sorted(watch.first(12)[1:]) == [(n, 1, n) for n in range(11)]


def test_a_value_from_before_our_restart_is_withdrawn_if_its_node_is_gone_or_bad(watch_opcua, opcua):
    failed = opcua.add("failed")
    opcua.write(("failed", None, None), status="BadNoCommunication")
    watch = watch_opcua(opcua.port, "ns=2;s=absent", failed, journalled=50 * 10**6)
    assert watch.first(3) == ["up", (0, 50, None), (1, 50, None)]
    opcua.write(("failed", 1.0, 7))
    assert watch.first(4)[3] == (1, 50, 1.0)


@pytest.mark.parametrize("poll", [None, "100ms"])
def test_a_node_whose_clock_is_reset_is_read_at_its_time_of_arrival(watch_opcua, opcua, poll):
    began, name = int(now() / 1e6) - 1, f"reset{poll}"
    watch = watch_opcua(opcua.port, opcua.add(name, 44.79, began), settings=WALL, poll=poll)
    for count, value in enumerate((1.0, 2.0), start=2):
        watch.first(count)
        opcua.write((name, value, count))
    _, *readings = watch.first(4)
    assert [value for _, _, value in readings] == [44.79, 1.0, 2.0]
    assert began == readings[0][1] < readings[1][1] < readings[2][1] <= now() / 1e6
    assert watch.feed.unstamped == 2


@pytest.mark.parametrize(("keys", "milliseconds"), [({}, 150_000), ({"sampling": "10s"}, 10_000)])
def test_the_server_is_asked_for_values_no_fresher_than_the_step_needs(
    watch_opcua, opcua, monkeypatch, keys, milliseconds
):
    asked, create, read = [], SubscriptionService.create_monitored_items, InternalSession.read

    def noting_items(self, parameters, *rest):
        asked.extend(item.RequestedParameters.SamplingInterval for item in parameters.ItemsToCreate)
        return create(self, parameters, *rest)

    def noting_reads(self, parameters):
        if parameters.NodesToRead[0].NodeId.NamespaceIndex == 2:
            asked.append(parameters.MaxAge)
        return read(self, parameters)

    monkeypatch.setattr(SubscriptionService, "create_monitored_items", noting_items)
    monkeypatch.setattr(InternalSession, "read", noting_reads)
    node, settings = opcua.add(f"radio{milliseconds}"), replace(WALL, step=5 * MINUTE)
    for poll in (None, "1m"):
        watch_opcua(opcua.port, node, settings=settings, poll=poll, **keys)
    until(lambda: len(asked) == 2)
    assert asked == [milliseconds] * 2


def keep_history(monkeypatch, values):
    """`values` has (value, Unix time) pairs by name. For any other node, history is not supported."""

    async def read_history(_, parameters):
        if (kept := values.get(parameters.NodesToRead[0].NodeId.Identifier)) is None:
            return [ua.HistoryReadResult(ua.StatusCode(ua.StatusCodes.BadNotSupported))]
        data = [
            ua.DataValue(value, SourceTimestamp=datetime.fromtimestamp(time, UTC)) for value, time in kept
        ]
        return [ua.HistoryReadResult(HistoryData=ua.HistoryData(data))]

    monkeypatch.setattr(HistoryManager, "read_history", read_history)


def test_a_node_with_no_history_costs_the_others_none_of_theirs(watch_opcua, opcua, monkeypatch):
    keep_history(monkeypatch, {"logged": [(2.0, 20)]})
    nodes = opcua.add("unlogged", 1.0, 30), opcua.add("logged", 3.0, 30)
    watch = watch_opcua(opcua.port, *nodes, journalled=10 * 10**6, settings=WALL)
    # The present value comes again, so that history is never the meter's last word.
    assert watch.first(5)[3:] == [(1, 20, 2.0), (1, 30, 3.0)]


def test_a_queue_of_one_is_reported_and_a_pause_in_it_is_filled_from_history(watch_opcua, opcua, monkeypatch):
    keep_history(monkeypatch, {"shallow": [(3.0, 3)]})
    monkeypatch.setattr(opcua.server.iserver, "max_monitored_item_queue_size", 1)
    monkeypatch.setattr("monitor.ingest.opcua.subscriber.LEAST_PAUSE_SECONDS", 0.2, raising=False)
    watch, behind = watch_opcua(opcua.port, opcua.add("shallow", 1.0)), []
    watch.first(2)

    async def room():
        if not behind:
            behind.append(await asyncio.sleep(0.3))

    watch.feed.room = room
    opcua.write(("shallow", 2.0, 2))
    until(lambda: "overflow" in watch.rejected())
    opcua.write(("shallow", 3.0, 3), ("shallow", 4.0, 4))
    until(lambda: sorted(watch.values()) == [1, 2, 3, 4])
    assert watch.feed.limits.keys() == {"queue"}


def test_a_server_that_refuses_whole_calls_past_a_subscriptions_limit(watch_opcua, opcua, monkeypatch):
    create, taken = SubscriptionService.create_monitored_items, Counter()

    async def small(self, parameters, *rest):
        if taken[parameters.SubscriptionId] + len(parameters.ItemsToCreate) > 4:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadTooManyMonitoredItems)
        taken[parameters.SubscriptionId] += len(parameters.ItemsToCreate)
        return await create(self, parameters, *rest)

    monkeypatch.setattr(SubscriptionService, "create_monitored_items", small)
    watch = watch_opcua(opcua.port, *(opcua.add(f"many{n}", float(n)) for n in range(11)))
    assert sorted(watch.first(12)[1:]) == [(n, 1, n) for n in range(11)]
    assert list(taken.values()) == [4, 4, 3]
