"""How long trouble must stay away before its event clears, so that a daily peak is not an event a day."""

from monitor.domain.times import DAY, HOUR

ROUND = DAY + HOUR  # it takes in the next day's peak


def has_come_back(now: int, cleared: int | None) -> bool:
    return cleared is not None and now - cleared < 2 * ROUND


def wait_to_clear(came_back: bool) -> int:
    return ROUND if came_back else HOUR
