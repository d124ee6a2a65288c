"""The two ways in for whoever may read the state folder: a token, and a socket."""

import contextlib
import logging
import os
import re
import secrets
import socket
from collections.abc import Iterator
from pathlib import Path

log = logging.getLogger(__name__)

TOKEN, CONTROL = "token", "control"
_LONGEST_ADDRESS = 100  # bytes


def read_token(folder: Path) -> str:
    """Empty if the file holds no usable one."""
    token = (folder / TOKEN).read_text("utf-8-sig", "replace").strip()
    return token if re.fullmatch(r"[\w-]{20,200}", token, re.ASCII) else ""


def kept_token(folder: Path) -> str:
    """The folder's token, or else a new one. A disk that refuses it must not stop the monitoring."""
    with contextlib.suppress(OSError):
        if token := read_token(folder):
            return token
        log.warning("%s holds no token of 20 or more letters and digits, and is replaced", folder / TOKEN)
    token = secrets.token_urlsafe(32)
    try:
        (folder / TOKEN).unlink(missing_ok=True)
        (folder / TOKEN).touch(0o600, exist_ok=False)
        (folder / TOKEN).write_text(f"{token}\n")
    except OSError as error:
        log.error("the token cannot be stored (%s), so only the command line can act on events", error)
    return token


@contextlib.contextmanager
def control_address(folder: Path) -> Iterator[str]:
    """A socket's path must be short, so a deep folder is reached through a descriptor."""
    if len(os.fsencode(folder / CONTROL)) <= _LONGEST_ADDRESS:
        yield str(folder / CONTROL)
        return
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{handle}/{CONTROL}"
    finally:
        os.close(handle)


@contextlib.contextmanager
def control_socket(folder: Path) -> Iterator[socket.socket | None]:
    """For the holder of the folder's lock. Nobody can connect before it listens, by when it is private."""
    path = folder / CONTROL
    with socket.socket(socket.AF_UNIX) as control:
        bound = False
        try:
            path.unlink(missing_ok=True)
            with control_address(folder) as address:
                control.bind(address)
            path.chmod(0o600)
            control.listen()
            bound = True
        except OSError as error:
            log.error("%s cannot be made (%s), so `mainswatch events` cannot reach this daemon", path, error)
        try:
            yield control if bound else None
        finally:
            with contextlib.suppress(OSError):
                path.unlink()
