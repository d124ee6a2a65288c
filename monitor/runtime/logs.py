"""Logging that a flood cannot swamp, and that users' text cannot forge."""

import logging
import sys
from collections.abc import Hashable
from dataclasses import dataclass

LINES_A_MINUTE = 10


@dataclass
class _Minute:
    began: float
    lines: int = 0


class RateLimit(logging.Filter):
    """Limits each logging call, apart for each `extra={"about": ...}`, and says how much it left out."""

    def __init__(self) -> None:
        super().__init__()
        self._minutes: dict[Hashable, _Minute] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        key = (record.pathname, record.lineno, getattr(record, "about", None))
        minute = self._minutes.get(key)
        if minute is None or not 0 <= record.created - minute.began < 60:
            if minute is not None and minute.lines > LINES_A_MINUTE:
                record.msg = f"{record.msg} ({minute.lines - LINES_A_MINUTE} more like this were not logged)"
            minute = self._minutes[key] = _Minute(record.created)
        minute.lines += 1
        return minute.lines <= LINES_A_MINUTE


class OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def printable(text: str) -> str:
    """Escape line breaks and terminal controls."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(RateLimit())
    handler.setFormatter(OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("monitor").setLevel(level)
    # It logs tracebacks at every lost link, whose cause the source reports in a line.
    logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)
