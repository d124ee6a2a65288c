"""Phrases that summaries share."""

from collections.abc import Sequence


def name_some(names: Sequence[str], most: int = 3) -> str:
    """`A, B and C`, or `A, B, C and 4 more`."""
    parts = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def amount(size: float, unit: str) -> str:
    """Three figures, with no exponent for everyday sizes."""
    return f"{float(f'{size:.3g}'):g} {unit}".strip()
