"""The daemon's handle on the engine, which runs in a process of its own so that it never slows intake."""

import asyncio
import contextlib
import os
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence

from monitor.domain.inputs import Input
from monitor.domain.meters import Meter
from monitor.domain.settings import Settings
from monitor.runtime.wire import LENGTH, Cycle, Failure, frame

# -P keeps the working folder off the import path.
_COMMAND = (sys.executable, "-P", "-m", "monitor.runtime.worker")


class WorkerLostError(Exception):
    """The engine is gone, with all that it had learned. The next cycle starts another."""


class Analyzer:
    def __init__(self, meters: Sequence[Meter], settings: Settings) -> None:
        self._site = (meters, settings)
        self._process: Process | None = None

    async def cycle(self, inputs: list[Input]) -> Cycle | Failure:
        request = frame(inputs)
        if self._process is None:
            self._process = await self._start()
            request = frame(self._site) + request
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(request)
            await process.stdin.drain()
            (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
            reply: Cycle | Failure = pickle.loads(await process.stdout.readexactly(length))
        except (OSError, EOFError):
            await self.stop()
            raise WorkerLostError(f"the analysis worker ended with code {process.returncode}") from None
        return reply

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            assert process.stdin is not None
            process.stdin.close()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
            if process.returncode is None:
                process.kill()
                await process.wait()

    async def _start(self) -> Process:
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        try:
            # In a session of its own, Ctrl-C reaches only the daemon, which can then finish its cycle.
            return await asyncio.create_subprocess_exec(
                *_COMMAND, stdin=PIPE, stdout=PIPE, env=environment, start_new_session=True
            )
        except OSError as error:
            raise WorkerLostError(f"the analysis worker could not start: {error}") from None
