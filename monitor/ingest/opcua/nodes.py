"""A source's nodes: which the server has, and what their values mean. This outlives every session."""

import logging
from base64 import b64encode
from collections.abc import Iterable, Mapping
from math import inf, isfinite, isnan, nan
from typing import Any

import numpy as np
from asyncua import ua
from asyncua.client.client import Client
from asyncua.ua.status_codes import StatusCodes, get_name_and_doc
from asyncua.ua.uaerrors._base import UaError

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import MINUTE
from monitor.ingest.inbox import now
from monitor.ingest.opcua.changes import NO_STAMP, Changes, code_of, value_of
from monitor.ingest.opcua.gaps import Gap, no_gaps
from monitor.ingest.source import Feed, Reason

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0  # for nodes that the server refuses
_NOT_GOOD = 0xC000_0000
_OVERFLOWED = 0x80
_OVERFLOW = 0x400 | _OVERFLOWED  # with the bit that says what that one means


class Nodes:
    def __init__(
        self,
        addresses: Mapping[int, str],
        feed: Feed,
        journalled: int | None,
        settings: Settings | None = None,
    ) -> None:
        self.addresses, self.feed = addresses, feed
        self.ids: dict[int, ua.NodeId] = {}
        self.gaps = no_gaps()
        self.vanished: set[int] = set()  # nodes that left the server while we watched them
        self._journalled = journalled
        slots = max(addresses, default=0) + 2  # the last is for any handle that we never gave
        self._time, self._value = np.full(slots, NO_STAMP), np.full(slots, nan)  # each meter's last
        self._newest = np.full(slots, NO_STAMP)  # the time that its last was given, which may be its arrival
        # How far ahead of our clock the analysis believes a stamp. None where our clock is no guide.
        self._leeway = 2 * max(settings.step, MINUTE) if settings and settings.clock is Clock.WALL else None
        self._settled = np.zeros(slots, bool)  # its next good value needs no thought
        self._interrupted: dict[int, int] = {}  # since when, by meter
        if journalled is not None:
            # The engine may hold a value from before a restart. We know neither it nor its own stamp.
            self._time[list(addresses)], self._value[list(addresses)] = journalled, inf

    def interrupted(self, meters: Iterable[int] | None = None) -> None:
        """Changes since the last reading of these meters, or of all, may have been missed."""
        which = np.array(list(self.addresses if meters is None else meters), np.int64)
        heard = which[self._time[which] > NO_STAMP]
        self._interrupted = (
            dict(zip(heard.tolist(), self._time[heard].tolist(), strict=True)) | self._interrupted
        )
        self._settled[which] = False

    async def resolve(self, client: Client, meters: Iterable[int]) -> list[int]:
        """Those that have a node id. A namespace's index can move, so `nsu=` is looked up each time."""
        namespaces, found = await client.get_namespace_array(), []
        for meter in sorted(meters):
            try:
                self.ids[meter] = node_id(self.addresses[meter], namespaces)
                found.append(meter)
            except (UaError, ValueError) as error:
                self.ids.pop(meter, None)
                self.refuse(meter, str(error))
        return found

    def refuse(self, meter: int, why: str) -> None:
        address = self.addresses[meter]
        if self.feed.refused.get(address) != why:
            self.feed.refused[address] = why
            self.feed.reject(Reason.BAD_NODE, address, why)

    def accept(self, meter: int) -> None:
        if self.feed.refused.pop(self.addresses[meter], None):
            log.info("source %s: node %r is back", self.feed.name, self.addresses[meter])

    def withdraw(self, meters: Iterable[int]) -> None:
        """Cancel what an earlier session said of nodes that this one lacks, or it would be held as current.

        Each keeps its old stamp, so that the node's value stands again if it returns unchanged.
        """
        if standing := [meter for meter in meters if not isnan(self._value[meter])]:
            self._value[standing], self._settled[standing] = nan, False
            self.feed.put(
                np.array(standing), np.maximum(self._time, self._newest)[standing], self._value[standing]
            )

    def take(self, changes: Changes) -> None:
        """Deliver live values, less any that only repeat their meter's last."""
        meter, value = np.minimum(changes.meter, len(self._time) - 1), changes.value
        time = np.where(changes.source > NO_STAMP, changes.source, changes.served)
        usual = _plain(changes) & (time > NO_STAMP) & self._settled[meter]
        if not usual.all():
            self._settle(changes, np.flatnonzero(np.isin(meter, meter[~usual])), time)
            kept = time > NO_STAMP
            meter, time, value = meter[kept], time[kept], value[kept]
        if (repeated := self._repeats(meter, time, value)).any():
            meter, time, value = meter[~repeated], time[~repeated], value[~repeated]
        self.feed.put(
            meter, time if self._leeway is None else self._in_order(meter, time, self._leeway), value
        )

    def take_history(self, gap: Gap, changes: Changes) -> None:
        """Deliver those that lie in the gap, and narrow it."""
        within = (gap.after < changes.source) & (changes.source < gap.before)
        for at in np.flatnonzero(within & ~_plain(changes)).tolist():
            changes.value[at] = self._number(gap.meter, int(changes.code[at]), changes.given(at))
        time = changes.source[within]
        gap.after = int(time.max(initial=gap.after))
        self.feed.backfilled += len(time)
        self.feed.put(np.full(len(time), gap.meter), time, changes.value[within])
        if len(time) and self._newest[own := [gap.meter]] > NO_STAMP:
            # History that the analysis cannot place would cast doubt on the present value.
            self.feed.put(np.array(own), self._newest[own], self._value[own])

    def number(self, meter: int, data: ua.DataValue) -> float:
        return self._number(meter, code_of(data), value_of(data))

    def _settle(self, changes: Changes, places: Ints, times: Ints) -> None:
        """Mend these changes' values and times in place, in order. A time of NO_STAMP leaves one out."""
        lasts: dict[int, tuple[int, float]] = {}
        columns = places, *changes.whole[:3, places], times[places]
        for at, meter, code, source, time in zip(*(column.tolist() for column in columns), strict=True):
            if meter not in self.addresses:
                times[at] = NO_STAMP
                continue
            last, last_value = lasts.get(meter) or (int(self._time[meter]), self._value[meter])
            if code & _OVERFLOW == _OVERFLOW:
                self.feed.reject(Reason.OVERFLOW, self.addresses[meter], "the server dropped earlier values")
                if last > NO_STAMP:
                    self._interrupted.setdefault(meter, last)
            if isnan(value := self._number(meter, code, changes.given(at))):
                # It must cancel the last value, whatever its stamp. The server's clock is no guide here:
                # it could outdate a good value that follows with an old stamp.
                time = max(source, last)
            elif time == NO_STAMP:
                time = now()
                self.feed.unstamped += 1
            if last == self._journalled and isnan(last_value):
                time = max(time, last)  # or our guess at when it had no value would outdate this one
            if time > NO_STAMP and (after := self._interrupted.pop(meter, time)) < time:
                self.gaps.append(Gap(meter, after, time))
            times[at], changes.value[at] = lasts[meter] = time, value
            self._settled[meter] = not isnan(value)

    def _in_order(self, meter: Ints, time: Ints, leeway: int) -> Ints:
        """A live value is its node's present one, so a stamp before the last shows a clock set back."""
        order = meter.argsort(kind="stable")
        back = (meter[order[1:]] == meter[order[:-1]]) & (time[order[1:]] < time[order[:-1]])
        if not (back.any() or (time < self._newest[meter]).any()):
            self._newest[meter] = time
            return time
        time, arrival = time.copy(), now()
        for at, each in enumerate(meter.tolist()):
            if time[at] < (newest := self._newest[each]):
                time[at] = max(arrival, newest + 1) if newest < arrival + leeway else arrival
                self.feed.unstamped += 1
            self._newest[each] = time[at]
        return time

    def _repeats(self, meter: Ints, time: Ints, value: Floats) -> Bools:
        """Which are the same as their meter's last. Then the newest become that."""
        before_time, before_value = self._time[meter], self._value[meter]
        order = meter.argsort(kind="stable")
        same_meter = meter[order[1:]] == meter[order[:-1]]
        earlier, later = order[:-1][same_meter], order[1:][same_meter]
        before_time[later], before_value[later] = time[earlier], value[earlier]
        self._time[meter], self._value[meter] = time, value
        repeats: Bools = (time == before_time) & (value.view(np.int64) == before_value.view(np.int64))
        return repeats

    def _number(self, meter: int, code: int, value: Any) -> float:
        if code == StatusCodes.BadNodeIdUnknown:
            self.vanished.add(meter)
            self.refuse(meter, "BadNodeIdUnknown")
            return nan
        if code & _NOT_GOOD:
            self.feed.reject(
                Reason.BAD_QUALITY, self.addresses[meter], get_name_and_doc(code & 0xFFFF_0000)[0]
            )
            return nan
        try:
            number = nan if value is None else float(value)
        except (TypeError, ValueError):
            self.feed.reject(Reason.MALFORMED, self.addresses[meter], repr(value))
            return nan
        if not isfinite(number):
            self.feed.reject(Reason.NOT_A_NUMBER, self.addresses[meter], value)
            return nan
        return number


def _plain(changes: Changes) -> Bools:
    """Good numbers, with nothing else to tell."""
    plain: Bools = (changes.code & (_NOT_GOOD | _OVERFLOWED) == 0) & np.isfinite(changes.value)
    return plain


def node_id(address: str, namespaces: list[str]) -> ua.NodeId:
    if address.startswith("nsu="):
        uri, _, rest = address.removeprefix("nsu=").partition(";")
        if uri not in namespaces:
            raise ValueError("the server has no such namespace")
        address = f"ns={namespaces.index(uri)};{rest}"
    prefix, marker, name = address.partition("s=") if address.startswith("s=") else address.partition(";s=")
    if marker:  # asyncua would split the name at any semicolon within it
        return ua.NodeId(ua.String(name), ua.Int16(int(prefix.removeprefix("ns=") or 0)))
    return ua.NodeId.from_string(address)


def address_of(node: ua.NodeId, namespaces: list[str]) -> str:
    """By its namespace's name where that can be written, since the index can move."""
    index, name = node.NamespaceIndex, node.Identifier
    uri = namespaces[index] if index < len(namespaces) else None
    space = f"nsu={uri}" if uri and ";" not in uri and namespaces.index(uri) == index else f"ns={index}"
    if isinstance(name, bytes):
        return f"{space};b={b64encode(name).decode()}"
    return f"{space};{'i' if isinstance(name, int) else 's' if isinstance(name, str) else 'g'}={name}"
