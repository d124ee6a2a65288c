"""Phrases that summaries share."""

from collections.abc import Iterable

_LONGEST = 200  # letters of one name


def name_some(names: Iterable[object], most: int = 3) -> str:
    """`A, B and C`, or `A, B, C and 4 more`."""
    every = list(names)
    parts = [str(name)[:_LONGEST] for name in every[:most]]
    if len(every) > most:
        parts.append(f"{len(every) - most:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def amount(size: float, unit: str) -> str:
    """Three figures, with no exponent for everyday sizes."""
    return f"{float(f'{size:.3g}'):g} {unit}".strip()


def transferred(litres: float, giver: str, taker: str) -> str:
    return (
        f"About {amount(litres, 'L/s')} that went to {giver} now goes to {taker}."
        " Check the valves between them. If they were rezoned, correct the meters table."
    )
