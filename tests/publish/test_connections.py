import contextlib
import http.client
import select
import socket
import ssl

import pytest
from aiohttp import web

from monitor.publish.connections import Connections
from tests.ingest.issuing import Issued
from tests.servers import PATIENCE, until

pytest_plugins = ["tests.servers"]


def closed(links):
    return select.select(links, [], [], 0)[0]


@pytest.fixture
def listener(loop, tmp_path, request):
    """Gives a function that makes an idle connection, and one that makes a client."""
    tls = None
    if request.param == "https":
        ours, tls = Issued(tmp_path, "server"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(ours.certificate, ours.key)
    connections = Connections()
    runner = web.AppRunner(web.Application(middlewares=[connections.note]), shutdown_timeout=0.1)
    loop.run(runner.setup())
    with socket.create_server(("127.0.0.1", 0)) as listening, contextlib.ExitStack() as stack:
        address, serving = listening.getsockname(), []

        def idle():
            if not serving:  # now that the test has set the limits
                serving.append(loop.start(connections.accept(listening, runner.server, tls)))
            return stack.enter_context(socket.create_connection(address))

        def client():
            link = http.client.HTTPConnection(*address, timeout=PATIENCE)
            if tls:
                trust = ssl.create_default_context(cafile=ours.certificate)
                link = http.client.HTTPSConnection(*address, timeout=PATIENCE, context=trust)
            return stack.enter_context(contextlib.closing(link))

        yield idle, client
        serving[0].cancel()
        loop.run(runner.cleanup())


def ask(client):
    client.request("GET", "/")
    with client.getresponse() as reply:
        return reply.read() and reply.status


BOTH = pytest.mark.parametrize("listener", ["http", "https"], indirect=True)


@BOTH
def test_past_the_limit_the_idlest_go_and_a_scraper_keeps_its_connection(listener, monkeypatch):
    monkeypatch.setattr("monitor.publish.connections.MOST", 10)
    (idle, client), links = listener, []
    links.append(idle())
    scraper = client()
    for _ in range(10):
        assert ask(scraper) == 404
        links += [idle() for _ in range(3)]
    until(lambda: closed(links) == links[:-9])
    assert ask(client()) == 404


@BOTH
def test_a_connection_that_finishes_no_request_is_closed(listener, monkeypatch):
    monkeypatch.setattr("monitor.publish.connections.IDLE_SECONDS", 0.1)
    silent, slow = listener[0](), listener[0]()
    slow.sendall(b"G")
    until(lambda: closed([silent, slow]) == [silent, slow])
