"""The daemon's handle on the engine, which runs in a process of its own so that it never slows intake."""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from typing import NoReturn, Self

from monitor.runtime.systemd import notify
from monitor.runtime.worker.wire import LENGTH, Configure, Failure, Reply, Request, frame

# -P keeps the working folder off the import path.
COMMAND = (sys.executable, "-P", "-m", "monitor.runtime.worker")
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}
_LEAST_START_SECONDS = 60  # its imports are no measure of a hang
_METERS_A_TIMEOUT = 1000  # one step may refit every group, which takes time in proportion
FEED_SECONDS = 10.0
_KILLED = (-signal.SIGKILL, -signal.SIGTERM)


class AnalysisError(Exception):
    """A request raised an exception in the worker."""

    def __init__(self, problem: str, traceback: str = "") -> None:
        super().__init__(problem)
        self.traceback = traceback


class WorkerLostError(AnalysisError):
    """The worker ended or hung."""

    def __init__(self, problem: str, crashed: bool = False) -> None:
        super().__init__(problem)
        self.crashed = crashed  # of its own accord: it was not killed, whether by us or for its memory


class Analyzer:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout  # seconds
        self._process: Process | None = None
        self._meters = 0

    @property
    def running(self) -> bool:
        return self._process is not None

    async def start(self, site: Configure) -> None:
        try:
            # In a session of its own, Ctrl-C reaches only the daemon, which can then finish its cycle.
            self._process = await asyncio.create_subprocess_exec(
                *COMMAND, stdin=PIPE, stdout=PIPE, env=os.environ | _ENVIRONMENT, start_new_session=True
            )
        except OSError as error:
            raise WorkerLostError(f"the analysis worker could not start: {error}") from None
        await self.ask(site, _LEAST_START_SECONDS)

    def exchange(self, other: Self) -> None:
        """Each takes the other's worker. They must be of one site."""
        self._process, other._process = other._process, self._process

    def check(self) -> None:
        """Raises WorkerLostError if the worker has ended while it was idle."""
        if self._process is not None and self._process.returncode is not None:
            raise _ended(self._process)

    async def ask(self, request: Request[Reply], at_least: float = 0) -> Reply:
        meters = len(request.meters) if isinstance(request, Configure) else self._meters
        process, seconds = self._process, max(self.timeout * max(meters / _METERS_A_TIMEOUT, 1), at_least)
        assert process is not None
        assert process.stdin is not None
        assert process.stdout is not None
        feeding = asyncio.create_task(_keep_feeding_watchdog())
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(frame(request))
                await process.stdin.drain()
                (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
                reply: Reply | Failure = pickle.loads(await process.stdout.readexactly(length))
        except TimeoutError:
            await self.stop()
            raise WorkerLostError(f"the analysis worker hung for {seconds:g} s, and was ended") from None
        except (OSError, EOFError):
            await self.stop()
            raise _ended(process) from None
        finally:
            feeding.cancel()
        if isinstance(reply, Failure):
            raise AnalysisError(reply.problem, reply.traceback)
        self._meters = meters
        return reply

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            assert process.stdin is not None
            process.stdin.close()
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), 1)
            finally:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        process.kill()
            await process.wait()


def _ended(process: Process) -> WorkerLostError:
    code = process.returncode
    return WorkerLostError(f"the analysis worker ended with code {code}", code not in _KILLED)


async def _keep_feeding_watchdog() -> NoReturn:
    """The timeout judges a long request. A restart by systemd would only begin the same work again."""
    while True:
        await asyncio.sleep(FEED_SECONDS)
        notify("WATCHDOG=1")
