"""Against node-opcua, which shares no code with our client."""

import asyncio
import re
import stat
from pathlib import Path

import pytest
from asyncua.client.ua_client import UaClient

from monitor.certificates import expiry, thumbprint
from monitor.config.connections import OpcUaSource
from monitor.ingest.opcua import Session
from monitor.ingest.opcua.binary import read_publication
from monitor.ingest.opcua.subscription import Subscription
from monitor.ingest.source import Feed
from tests.ingest.issuing import Issued
from tests.needs import free_port
from tests.peers import Peer
from tests.servers import Cable, until

pytest_plugins = ["tests.servers"]

A, B = "nsu=urn:plant;s=A", "nsu=urn:plant;s=B"


@pytest.fixture(scope="module")
def process():
    peer = Peer("opcua.js")
    yield peer
    peer.kill()


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    return Issued(tmp_path_factory.mktemp("server"), "server")


@pytest.fixture
def server(process, shown, tmp_path):
    """Call `begin` with its nodes and options, again to restart it."""

    def begin(*nodes, shown=shown, **options):
        process.stop()
        files = {"folder": tmp_path / "server", "certificate": shown.certificate, "key": shown.key}
        process.start({"port": process.port, "nodes": nodes, **files, **options})

    process.port, process.begin = free_port(), begin
    yield process
    process.stop()


def test_first_contact_names_both_certificates_then_stays_secure(
    watch_opcua, server, shown, tmp_path, caplog
):
    server.begin(("A", 4.2, 1), secure=True)
    (tmp_path / "password").write_text("swordfish\n")
    keys = {"security": "sign_and_encrypt", "username": "reader", "password": {"file": tmp_path / "password"}}
    watch = watch_opcua(server.port, A, **keys)
    copy = Path(until(lambda: re.search(r"not trusted yet.* copy (\S+)", watch.feed.problem))[1])
    assert copy.read_bytes() == shown.der
    watch.stop()
    ours = (tmp_path / "state/pki/client.der").read_bytes()
    assert stat.S_IMODE((tmp_path / "state/pki/client-key.pem").stat().st_mode) == 0o600

    watch = watch_opcua(server.port, A, trust=copy, **keys)
    server.trust("client", until(lambda: re.search(r"have it trust (\S+),", watch.feed.problem))[1])
    assert thumbprint(ours) in caplog.text
    assert watch.first(2) == ["up", (0, 1, 4.2)]
    assert watch.feed.certificates == {"client": expiry(ours), "server": shown.expiry}

    wrong = watch_opcua(server.port, A, trust=copy, **keys | {"username": "nobody"})
    until(lambda: "refused the log-in" in wrong.feed.problem)
    wrong.stop()
    until(lambda: server.sessions()["open"] == 1)

    server.begin(("A", 9.9, 2), secure=True, shown=Issued(tmp_path, "impostor"))
    until(lambda: f"not the one in {copy}" in watch.feed.problem)
    assert watch.seen() == ["up", (0, 1, 4.2), "down"]
    assert server.sessions()["ever"] == 0
    assert "swordfish" not in caplog.text


@pytest.mark.parametrize(("security", "sessions"), [("sign", 2), ("sign_and_encrypt", 1)])
def test_a_log_in_lasts_through_a_cut_and_a_renewal(
    watch_opcua, loop, server, shown, tmp_path, monkeypatch, security, sessions
):
    """node-opcua moves a session to a new connection under a password, but not under a user certificate."""
    server.begin(("A", 1, 1), secure=True)
    ours, user = Issued(tmp_path, "ours"), Issued(tmp_path, "user")
    server.trust("client", ours.certificate)
    server.trust("user", user.certificate)
    keys = {"certificate": ours.certificate, "key": {"file": ours.key}, "trust": shown.certificate}
    if security == "sign":
        keys |= {"user_certificate": user.certificate, "user_key": {"file": user.key}}
    else:
        (tmp_path / "password").write_text("swordfish")
        keys |= {"username": "reader", "password": {"file": tmp_path / "password"}}
    renewals, revolve = [], UaClient.revolve_security_token
    monkeypatch.setattr(UaClient, "revolve_security_token", lambda self: renewals.append(revolve(self)))
    monkeypatch.setattr("monitor.ingest.opcua.session._RENEW_AT", 0.003)  # of its ten minutes
    cable = Cable(loop, server.port)
    watch = watch_opcua(cable.port, A, security=security, **keys)
    watch.first(2)
    cable.cut()
    watch.first(3)
    cable.mend()
    until(lambda: watch.feed.up)
    renewals.clear()
    until(lambda: renewals)
    for n in range(2, 6):
        server.write([("A", n, n)])
        until(lambda n=n: n in watch.values())
    assert watch.values() == list(range(1, 6))
    assert server.sessions()["ever"] == sessions
    assert watch.feed.certificates.get("user") == (user.expiry if security == "sign" else None)


def test_an_open_server_is_refused_by_default(watch_opcua, server):
    server.begin(("A", 1, 1))
    watch = watch_opcua(server.port, A, security="sign_and_encrypt")
    until(lambda: "`security: none`" in watch.feed.problem)
    assert server.sessions()["ever"] == 0


def test_a_frozen_link_loses_nothing_and_doubles_nothing(watch_opcua, loop, server, monkeypatch):
    republished, republish = [], Subscription._republish
    monkeypatch.setattr(Subscription, "_republish", lambda *a: republished.append(a[1]) or republish(*a))
    server.begin(("A", 1, 1))
    cable = Cable(loop, server.port)
    watch = watch_opcua(cable.port, A, backfill="0s")
    watch.first(2)
    until(lambda: not server.unacknowledged())
    cable.frozen = True
    server.write([("A", n, n) for n in range(2, 50)])
    assert watch.first(3)[2] == "down"
    server.write([("A", n, n) for n in range(50, 101)])
    cable.cut()  # or an attempt that the frozen link swallowed would have to time out
    cable.mend()
    until(lambda: 100 in watch.values())
    assert watch.values() == list(range(1, 101))
    assert (watch.rejected(), server.sessions()["ever"]) == ({}, 1)
    assert republished


def test_fifty_reconnections_leave_room_for_another_client(watch_opcua, loop, server, tmp_path):
    server.begin(("A", 0, 1), sessions=2)
    cable = Cable(loop, server.port)
    watch = watch_opcua(cable.port, A)
    watch.first(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("monitor.ingest.source.LAST_RETRY_SECONDS", 0.001)
        for n in range(1, 51):
            cable.cut()
            cable.mend()
            server.write([("A", n, n + 1)])
            until(lambda n=n: n in watch.values())
    assert watch.seen().count("down") == 50
    assert watch.values() == list(range(51))

    async def visit():
        link = OpcUaSource(url=f"opc.tcp://127.0.0.1:{server.port}", security="none")
        async with Session(link, tmp_path).connected() as client:
            return await client.get_namespace_array()

    assert "urn:plant" in loop.run(visit())
    watch.stop()
    assert server.sessions() == {"open": 0, "ever": 2}


def test_a_session_dropped_on_an_open_connection_is_down_then_made_again(watch_opcua, server):
    server.begin(("A", 1, 1))
    watch = watch_opcua(server.port, A)
    watch.first(2)
    server.dropSessions()
    server.write([("A", 4.2, 2)])
    assert watch.first(5)[2:] == ["down", "up", (0, 2, 4.2)]


@pytest.mark.parametrize("poll", [None, "100ms"])
def test_a_restart_that_moves_the_namespace_and_lacks_a_node(watch_opcua, server, poll):
    server.begin(("A", 1, 1), ("B", 2, 1))
    watch = watch_opcua(server.port, A, B, poll=poll)
    watch.first(3)
    server.begin(("A", 666, 2, "urn:decoy"), ("A", 3, 2), namespaces=["urn:decoy", "urn:plant"])
    until(lambda: watch.values(0) == [1, 3] and watch.values(1) == [2, None])
    assert watch.feed.refused == {B: "BadNodeIdUnknown"}
    server.add("B", 4, 3)
    until(lambda: watch.values(1) == [2, None, 4] and not watch.feed.refused)
    assert [item for item in watch.seen() if isinstance(item, str)] == ["up", "down", "up"]


@pytest.mark.parametrize("poll", [None, "100ms"])
def test_a_servers_limit_on_a_call_is_kept(watch_opcua, server, poll):
    server.begin(*((f"N;{n}", n, 1) for n in range(30)), limit=7)
    watch = watch_opcua(server.port, *(f"nsu=urn:plant;s=N;{n}" for n in range(30)), poll=poll)
    assert sorted(watch.first(31)[1:]) == [(n, 1, n) for n in range(30)]
    server.write([("N;5", 5, 2)], "UncertainLastUsableValue")
    assert watch.first(32)[31] == (5, 2, None)


def test_history_fills_the_time_since_the_journal_and_a_lost_session(watch_opcua, loop, server, monkeypatch):
    monkeypatch.setattr("monitor.ingest.opcua.history.PAGE", 7)
    server.begin(("A", 1, 1))
    server.write([("A", n, n) for n in range(2, 31)])
    cable = Cable(loop, server.port)
    watch = watch_opcua(cable.port, A, journalled=10 * 10**6, backfill="40s")
    assert watch.first(21) == ["up", (0, 30, 30), *((0, n, n) for n in range(11, 30))]
    cable.cut()
    server.dropSessions()
    server.write([("A", n, n) for n in range(31, 101)])
    cable.mend()
    assert watch.first(63)[21:] == ["down", "up", (0, 100, 100), *((0, n, n) for n in range(61, 100))]
    assert watch.feed.backfilled == 19 + 39


def test_history_that_is_pending_at_a_stop_is_fetched_at_the_next_start(
    watch_opcua, server, tmp_path, monkeypatch
):
    monkeypatch.setattr("monitor.ingest.opcua.history.PAGE", 7)
    server.begin(("A", 1, 1), ("B", 1, 1))
    server.write([("A", n, n) for n in range(2, 31)])
    with monkeypatch.context() as patch:
        patch.setattr(Feed, "room", lambda feed: asyncio.Future() if feed.backfilled else asyncio.sleep(0))
        first = watch_opcua(server.port, A, journalled=10 * 10**6)
        until(lambda: first.feed.backfilled)
        first.stop()
    second = watch_opcua(server.port, B, A, journalled=30 * 10**6)
    until(lambda: 29 in second.values(1) and not any((tmp_path / "state" / "opcua").iterdir()))
    assert 1 < len(first.values()) < 10
    assert first.values()[1:] + second.values(1)[1:] == list(range(11, 30))


def test_a_first_notification_that_is_lost_is_had_again(watch_opcua, server, monkeypatch):
    send, lost, again = Session.send, [], []

    async def lossy(session, request, *rest):
        answer = await send(session, request, *rest)
        if (
            type(request).__name__ == "PublishRequest"
            and not lost
            and not read_publication(answer.copy()).message.empty
        ):
            lost.append(answer)
            raise ConnectionError("cut")
        if type(request).__name__ == "RepublishRequest":
            again.append(request.Parameters.RetransmitSequenceNumber)
        return answer

    monkeypatch.setattr(Session, "send", lossy)
    server.begin(("A", 4.2, 1))
    watch = watch_opcua(server.port, A)
    until(lambda: watch.values() == [4.2])
    assert (again, watch.rejected(), server.sessions()["ever"]) == ([1], {}, 1)


@pytest.mark.parametrize(
    ("capabilities", "granted"),
    [({}, 11), ({"maxMonitoredItems": 6}, 6), ({"maxSubscriptionsPerSession": 2}, 8)],
)
def test_items_past_a_subscriptions_limit_go_in_another(watch_opcua, server, capabilities, granted):
    server.begin(
        *((f"N{n}", n, 1) for n in range(11)),
        capabilities={"maxMonitoredItemsPerSubscription": 4} | capabilities,
    )
    watch = watch_opcua(server.port, *(f"nsu=urn:plant;s=N{n}" for n in range(11)))
    assert sorted(watch.first(1 + granted)[1:]) == [(n, 1, n) for n in range(granted)]
    assert list(watch.feed.refused.values()) == ["BadTooManyMonitoredItems"] * (11 - granted)
    for stamp in range(2, 6):
        server.write([(f"N{n}", stamp, stamp) for n in range(11)])
        assert sorted(watch.first(1 + stamp * granted)[-granted:]) == [
            (n, stamp, stamp) for n in range(granted)
        ]
    assert server.subscriptions() <= 3
