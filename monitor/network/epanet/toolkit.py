"""An open EPANET project. EPANET counts elements from one, and the rest of this package from zero."""

import ctypes
import os
import re
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import epanet
import numpy as np
from epanet_plus import EpanetConstants as EN

from monitor.domain.arrays import Floats
from monitor.domain.errors import InputError
from monitor.network.epanet.inp import Modernised, control_words, read_inp

__all__ = ["EN", "REFUSED", "EpanetError", "Project", "explain"]

REFUSED = "EPANET refuses this model, so correct it there."
_LIBRARY = ctypes.CDLL(epanet.__file__)
_FIRST_ERROR = 100  # lower codes are warnings


class EpanetError(Exception):
    """EPANET's own message."""


class Project:
    def __init__(self, path: Path) -> None:
        self._handle = epanet.EN_createproject()[1]
        weakref.finalize(self, epanet.EN_deleteproject, self._handle)
        text = read_inp(path)
        self._ids: dict[str, str] = {}
        self.control_words = control_words(text)
        # A report grows for as long as the project is open, so one is kept only to explain a refusal.
        if self._open(text, Path(os.devnull)) >= _FIRST_ERROR:
            modern = Modernised(text)
            self._ids = modern.ids
            if self._open(modern.text, Path(os.devnull)) >= _FIRST_ERROR:
                with tempfile.TemporaryDirectory() as folder:
                    code = self._open(modern.text, report := Path(folder, "report.txt"))
                    raise _refusal(report.read_text("utf-8", "replace"), code, modern, path)
        nodes = _Column(self._handle, "node", self("getcount", EN.EN_NODECOUNT))
        links = _Column(self._handle, "link", self("getcount", EN.EN_LINKCOUNT))
        self.nodes, self.set_nodes, self.set_some_nodes = nodes.read, nodes.write, nodes.write_some
        self.links, self.set_links, self.set_some_links = links.read, links.write, links.write_some

    def _open(self, text: str, report: Path) -> int:
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "model.inp")).write_text(text + "\n", encoding="utf-8")
            code = self.status("open", str(copy), str(report), "")
            if code >= _FIRST_ERROR or (code := self.status("openH")) >= _FIRST_ERROR:
                self.status("close")
        return code

    def status(self, function: str, *arguments: Any) -> int:
        """Call EPANET, and give its error or warning code."""
        return int(getattr(epanet, f"EN_{function}")(self._handle, *arguments)[0])

    def rule_action(self, clause: str, rule: int, at: int) -> tuple[int, int, float]:
        """A link, status and setting of "then" or "else". epanet-plus 0.3.1 drops the setting's fraction."""
        link, status, setting = ctypes.c_int(), ctypes.c_int(), ctypes.c_double()
        get = getattr(_LIBRARY, f"EN_get{clause}action")
        if code := get(
            ctypes.c_void_p(self._handle),
            rule,
            at,
            ctypes.byref(link),
            ctypes.byref(status),
            ctypes.byref(setting),
        ):
            raise EpanetError(explain(code))
        return link.value, status.value, setting.value

    def __call__(self, function: str, *arguments: Any) -> Any:
        """Call EPANET, and give its answer."""
        code, *answer = getattr(epanet, f"EN_{function}")(self._handle, *arguments)
        if code >= _FIRST_ERROR:
            raise EpanetError(explain(code))
        if self._ids and function in ("getnodeid", "getlinkid"):
            return self._ids.get(answer[0], answer[0])
        return answer[0] if len(answer) == 1 else answer


class _Column:
    """A quantity of every node, or of every link.

    epanet-plus 0.3.1 never frees the arrays that it passes, so these go straight to its EPANET.
    """

    def __init__(self, handle: int, kind: str, count: int) -> None:
        self._handle, self._buffer = handle, np.empty(count)
        self._project, self._address = ctypes.c_void_p(handle), ctypes.c_void_p(self._buffer.ctypes.data)
        self._get, self._set = (getattr(_LIBRARY, f"EN_{verb}{kind}values") for verb in ("get", "set"))
        self._set_one, self._failed_at = getattr(epanet, f"EN_set{kind}value"), ctypes.byref(ctypes.c_int())

    def read(self, quantity: int, unit: float = 1.0) -> Floats:
        if code := self._get(self._project, quantity, self._address):
            raise EpanetError(explain(code))
        return self._buffer * unit

    def write(self, quantity: int, values: Floats) -> None:
        self._buffer[:] = values
        if code := self._set(self._project, quantity, self._address, self._failed_at):
            raise EpanetError(explain(code))

    def write_some(self, quantity: int, places: Iterable[int], values: Iterable[float]) -> None:
        for place, value in zip(places, values, strict=True):
            if (code := self._set_one(self._handle, place + 1, quantity, value)[0]) >= _FIRST_ERROR:
                raise EpanetError(explain(code))


def explain(code: int) -> str:
    return str(epanet.EN_geterror(code)[1]).strip()


def _refusal(report: str, code: int, model: Modernised, path: Path) -> InputError:
    """EPANET quotes an offending line under its message, but does not number it."""
    errors = [" ".join(error.split()) for error in re.split(r"(?=Error \d+:)", report)[1:]]
    errors = [error for error in errors if not error.startswith("Error 200")] or [explain(code)]
    line = None
    if quoted := re.search(r"in (\[\w+\]) section: (.+)", errors[0]):
        section = ""
        for number, written in enumerate(model.text.split("\n"), 1):
            written = " ".join(written.split())
            section = written.upper() if written.startswith("[") else section
            if written == quoted[2] and section.startswith(quoted[1][:5]):
                line = number
    more = f"; and {len(errors) - 3} more" if len(errors) > 3 else ""
    said = "; ".join(error[:300] for error in errors[:3])
    said = re.sub(r"~\d+~", lambda short: model.ids.get(short[0], short[0]), said)
    return InputError(f"{REFUSED} {said}{more}", path, line)
