"""The analysis process. It answers each request in turn; the first describes the site."""

import fcntl
import os
import pickle
import queue
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

from monitor.domain.errors import InputError
from monitor.runtime.worker.analysis import Analysis
from monitor.runtime.worker.wire import LENGTH, Failure, frame


def _listen(requests: queue.SimpleQueue[Any]) -> NoReturn:
    """The pipe closes however the daemon ends, and that ends us, even in the middle of a cycle."""
    try:
        while True:
            (length,) = LENGTH.unpack(sys.stdin.buffer.read(LENGTH.size))
            requests.put(pickle.loads(sys.stdin.buffer.read(length)))
    finally:
        os._exit(0)


def _widen_pipes() -> None:
    """At the usual 64 KiB, a large step would wake both processes dozens of times."""
    with suppress(AttributeError, OSError):  # only Linux can, and within limits
        for pipe in (sys.stdin, sys.stdout):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)


def main() -> NoReturn:
    _widen_pipes()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library that prints must not corrupt a reply
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    analysis = None
    with threadpool_limits(1):
        while True:
            request, reply = requests.get(), None
            try:
                if analysis is None:
                    analysis = Analysis(request)
                else:
                    reply = analysis.answer(request)
            except InputError as error:
                reply = Failure(str(error))
            except Exception as error:
                reply = Failure(f"the analysis failed: {error!r}", traceback.format_exc())
            with suppress(BrokenPipeError):  # the daemon has gone, and the listener is about to end us
                replies.write(frame(reply))
                replies.flush()


if __name__ == "__main__":
    main()
