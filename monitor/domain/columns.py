"""What the user says that a historian file's columns are for. What is left unsaid is told from the file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

NONE = "none"  # in place of a heading: no column has that role
_ROLES = ("time", "zone", "tag", "value", "quality")


@dataclass(frozen=True, slots=True)
class Columns:
    """The headings for each role. A file that has none of a role's is read as if they had not been given."""

    time: Sequence[str] = ()
    zone: Sequence[str] = ()
    tag: Sequence[str] = ()
    value: Sequence[str] = ()
    quality: Sequence[str] = ()
    good: Sequence[str] = ()  # the qualities that are good
    header_line: int | None = None

    def headings(self) -> Iterator[tuple[str, str]]:
        """Each that should be in some file, and its option."""
        for role in _ROLES:
            for name in getattr(self, role):
                if name != NONE or role in ("time", "value"):
                    yield f"--{role}-column", name

    def arguments(self) -> list[str]:
        """As on the command line."""
        given = [f"--{role}-column={name}" for role in _ROLES for name in getattr(self, role)]
        line = [f"--header-line={self.header_line}"] if self.header_line else []
        return [*given, *(f"--good={code}" for code in self.good), *line]
