"""The `plain` payload: a bare number or boolean, or `{"value": 4.2, "timestamp": ...}`."""

from datetime import datetime, tzinfo
from math import isfinite, nan

from pydantic_core import from_json

from monitor.domain.times import MILLISECOND, SECOND, to_instant
from monitor.ingest.source import Reason

MAX_PAYLOAD_BYTES = 65_536
_FIRST_MILLISECONDS = 1e11  # 1973 in milliseconds, and the year 5138 in seconds
_BOOLEANS = {"true": 1.0, "false": 0.0}


def decode(payload: bytes | bytearray, zone: tzinfo) -> tuple[float, int | None, Reason | None]:
    """The value, its stamp if it has one, and, where the value is NaN, why."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        return nan, None, Reason.MALFORMED
    try:
        body = from_json(payload)
    except ValueError:
        body = payload.decode("utf-8-sig", "replace")  # `+4.2`, `.5` and `True` are not JSON
    if not isinstance(body, dict):
        return _reading(body, None)
    if "value" not in body:
        return nan, None, Reason.MALFORMED
    try:
        stamp = _instant(body.get("timestamp"), zone)
    except (ValueError, OverflowError):
        return nan, None, Reason.BAD_TIMESTAMP
    if "quality" in body and str(body["quality"]).lower().startswith(("bad", "uncertain", "false")):
        return nan, stamp, Reason.BAD_QUALITY
    return _reading(body["value"], stamp)


def _reading(value: object, stamp: int | None) -> tuple[float, int | None, Reason | None]:
    if value is None:
        return nan, stamp, Reason.NOT_A_NUMBER
    if isinstance(value, str):
        value = _BOOLEANS.get(value.strip().lower(), value)
    try:
        number = float(value)  # type: ignore[arg-type]
    except (ValueError, TypeError, OverflowError):
        return nan, stamp, Reason.MALFORMED
    return (number, stamp, None) if isfinite(number) else (nan, stamp, Reason.NOT_A_NUMBER)


def _instant(stamp: object, zone: tzinfo) -> int | None:
    if stamp is None:
        return None
    if isinstance(stamp, str):
        if not stamp.replace(".", "", 1).isdecimal():
            moment = datetime.fromisoformat(stamp)
            return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=zone))
        stamp = float(stamp)
    if isinstance(stamp, bool) or not isinstance(stamp, int | float):
        raise ValueError(stamp)
    if not 0 <= stamp < 1000 * _FIRST_MILLISECONDS:
        raise ValueError(stamp)
    return round(stamp * (SECOND if stamp < _FIRST_MILLISECONDS else MILLISECOND))
