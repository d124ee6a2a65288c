"""The command line's way to the daemon: its API, over the socket in the state folder."""

import contextlib
import http.client
import json
import socket
from pathlib import Path
from typing import Any

from monitor.domain.errors import InputError
from monitor.store.keys import control_address

_PATIENCE_SECONDS = 40  # longer than the daemon waits for the analysis


class StoppedError(InputError):
    """No daemon is using the state folder."""


def ask(folder: Path, path: str, body: dict[str, Any] | None = None) -> tuple[int, Any]:
    """The status and the JSON of a GET, or with a body, of a POST."""
    with contextlib.closing(http.client.HTTPConnection("localhost")) as link:
        link.sock = socket.socket(socket.AF_UNIX)
        link.sock.settimeout(_PATIENCE_SECONDS)
        try:
            with control_address(folder) as address:
                link.sock.connect(address)
            link.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body))
            answer = link.getresponse()
            is_json = answer.headers.get_content_type() == "application/json"
            return answer.status, json.load(answer) if is_json else {"problem": answer.reason}
        except (FileNotFoundError, ConnectionRefusedError):
            raise StoppedError(
                "no daemon is running on this state: start it, then try again", folder
            ) from None
        except PermissionError:
            raise InputError(
                "you may not use this state: run as root, or as the daemon's user", folder
            ) from None
        except (OSError, http.client.HTTPException) as error:
            problem = f"the daemon gave no answer ({error}): `audit` shows whether it acted"
            raise InputError(problem, folder) from None
