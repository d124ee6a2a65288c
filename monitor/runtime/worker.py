"""The analysis process. It reads the site, then answers each list of inputs with a cycle or a failure."""

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

from monitor.domain.findings import Event
from monitor.engine import Engine
from monitor.publish.series import render_snapshot
from monitor.runtime.wire import LENGTH, Cycle, Failure, frame


def _listen(requests: queue.SimpleQueue[Any]) -> NoReturn:
    """The pipe closes however the daemon ends, and that ends us, even in the middle of a cycle."""
    try:
        while True:
            (length,) = LENGTH.unpack(sys.stdin.buffer.read(LENGTH.size))
            requests.put(pickle.loads(sys.stdin.buffer.read(length)))
    finally:
        os._exit(0)


def main() -> NoReturn:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library that prints must not corrupt a reply
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    meters, settings = requests.get()
    engine = Engine(meters, settings)
    changes: tuple[Event, ...] = ()  # kept if a cycle fails after its step, so that no alert is lost
    with threadpool_limits(1):
        while True:
            inputs = requests.get()
            reply: Cycle | Failure
            try:
                changes += engine.step(inputs).changes
                snapshot = engine.snapshot()
                reply = Cycle(changes, snapshot, render_snapshot(meters, snapshot))
                changes = ()
            except Exception as error:
                reply = Failure(f"the analysis failed: {error!r}", traceback.format_exc())
            replies.write(frame(reply))
            replies.flush()


if __name__ == "__main__":
    main()
