"""Mistakes that a user can put right. The command line prints them without a traceback."""

from pathlib import Path


class InputError(Exception):
    """Bad usage or input. The message gives the cause and the remedy."""

    exit_code = 2

    def __init__(self, problem: str, path: Path | None = None, line: int | None = None) -> None:
        super().__init__(problem, path, line)
        self.problem, self.path, self.line = problem, path, line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        return f"{place}: {self.problem}" if place else self.problem


class ConfigError(InputError):
    """A bad config or meters table. systemd does not restart on this exit code."""

    exit_code = 78


class DiskError(InputError):
    """The state's disk is full, read-only or failing. That may pass, so systemd tries again."""

    exit_code = 74
