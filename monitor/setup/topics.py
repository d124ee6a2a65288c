"""Surveys an MQTT broker: a source for each format that is heard, and a signal for each number."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from monitor.config.connections import MqttSource
from monitor.config.meters import MAX_METERS
from monitor.domain.errors import InputError
from monitor.domain.settings import Settings
from monitor.domain.times import SECOND, format_duration
from monitor.domain.wording import name_some
from monitor.ingest.mqtt.discovery import Discovery
from monitor.ingest.payloads import Batch, Decoder, new_decoder
from monitor.ingest.payloads.decoder import JsonDecoder, listed
from monitor.ingest.payloads.paths import getter
from monitor.ingest.payloads.sparkplug_wire import REBIRTH, Payload, parse
from monitor.ingest.source import Reason, describe
from monitor.setup.formats import Format, Heard, sparkplug_metrics
from monitor.setup.json_paths import VALUES, is_reading, unreadable_stamp
from monitor.setup.options import from_options
from monitor.setup.survey import Access, FoundSource, Signal, Survey

NAME = "loggers"
_FEATURES_A_METER = 20  # more keys and names than any format spends on one
_SPARKPLUG = Format("sparkplug")


async def survey_broker(
    survey: Survey, url: str, access: Access, topics: Sequence[str], wait: int, rebirth: bool
) -> None:
    keys = {"url": url, **access.keys()}
    link = from_options(MqttSource, {**keys, "topics": topics or ["#"]}, "--mqtt")
    visit, ear = Discovery(link), _Ear(link, rebirth)
    try:
        batch = _Numbers(visit.feed, Settings(step=SECOND, learn=SECOND))
        await visit.listen(link.topics, ear, batch, wait / SECOND, lambda: ear.full)
    except Exception as error:
        raise InputError(f"{url}: {describe(error)}") from None
    if not ear.full:
        survey.notes += ear.settle(batch)
    if ear.full:
        raise InputError(f"{url}: this is past the limit of {MAX_METERS:,} topics or values: give --topic")
    unborn = [f"{group}/{node}" for (group, node), born in ear.born.items() if not born]
    if unborn:
        survey.notes.append(
            f"no Sparkplug birth was heard from {name_some(unborn, 5)}, so their metrics may be missing: "
            "--rebirth asks for one"
        )
    if unusable := [topic for topic, form in ear.formats.items() if form is None]:
        survey.notes.append(f"left out, as no number was found in them: the topics {name_some(unusable, 5)}")
    if not ear.signals:
        remedy = (
            survey.notes[-1] if unborn or unusable else "give a longer --wait, or check --topic and the ACL"
        )
        raise InputError(f"{url}: no reading came in {format_duration(wait)}: {remedy}")

    names: dict[Format, str] = {}
    for form, filters in filters_of(ear.formats, link.topics).items():
        names[form] = f"{NAME}{len(names) + 1}" if names else NAME
        asking = {"rebirth": True} if rebirth and form == _SPARKPLUG else {}
        own = {**keys, "topics": filters, **form.keys(), **asking}
        survey.sources.append(FoundSource(names[form], "mqtt", own))
    survey.signals += [
        replace(signal, source=names[form]) for _, (form, signal) in sorted(ear.signals.items())
    ]


def filters_of(formats: Mapping[str, Format | None], asked: Collection[str]) -> dict[Format, list[str]]:
    """For each format, the widest filters that take in no other's topics, and no more than was asked for."""
    below: dict[str, set[Format | None]] = defaultdict(set)
    for topic, form in formats.items():
        for wide in _widenings(topic):
            below[wide].add(form)
    stems = tuple(pattern[:-1] for pattern in asked if pattern.endswith("#"))
    filters: dict[Format, set[str]] = defaultdict(set)
    for topic, form in formats.items():
        if form == _SPARKPLUG:  # a node's messages are numbered together, so all of them are needed
            filters[form].add("/".join([*topic.split("/")[:2], "#"]))
        elif form:
            own = (wide for wide in _widenings(topic) if len(below[wide]) == 1 and wide.startswith(stems))
            filters[form].add(next((wide for wide in own if wide != f"{topic}/#"), topic))
    return {form: sorted(filters[form]) for form in sorted(filters, key=repr)}


def _widenings(topic: str) -> list[str]:
    levels = topic.split("/")
    return ["/".join([*levels[:end], "#"]) for end in range(1, min(len(levels), 20) + 1)]


class _Numbers(Batch):
    """Notes which values are numbers, or would be but for their quality, and whether any has a stamp."""

    found: dict[int, Any]  # a value of each
    stamped: bool
    add_all = Batch.add_each  # so that every value passes through `add`

    def reject(self, reason: Reason, detail: object) -> None:
        pass

    def add(self, meter: int, value: object, stamp: object, fault: Reason | None = None) -> None:
        text = str(value).strip().lower()
        try:
            if isinstance(value, dict | list):
                return
            if (not fault or isinstance(value, str)) and value is not None and text not in ("true", "false"):
                float(text)
        except ValueError:
            return
        self.found[meter] = value
        self.stamped |= stamp is not None


class _EveryName(dict[str, int]):
    """A decoder's table of names that has whichever is asked for."""

    owners: Collection[str] = ()  # of objects of values, which are not meters themselves

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, len(self))

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self or (name and name not in self.owners) else None


class _Ear(Decoder):
    def __init__(self, link: MqttSource, rebirth: bool) -> None:
        self.formats: dict[str, Format | None] = {}  # by topic; None if it has held no number
        self.signals: dict[str, tuple[Format, Signal]] = {}  # by address
        self.born: dict[tuple[str, str], bool] = {}  # by Sparkplug group and node
        self._link, self._rebirth = link, rebirth
        self._heard: dict[str, Heard] = {}  # by topic, but for Sparkplug's
        self._features = 0
        self._decoders: dict[Format, Decoder] = {}

    @property
    def full(self) -> bool:
        return max(len(self.formats), len(self.signals), self._features // _FEATURES_A_METER) > MAX_METERS

    def decode(self, payload: bytes, batch: Batch) -> None:
        assert isinstance(batch, _Numbers)
        topic = batch.topic
        if not payload or self.full or topic.startswith("mainswatch/"):  # our own alerts
            return
        if topic.startswith("spBv1.0/"):
            self._sparkplug(payload, batch)
            return
        self.formats.setdefault(topic, None)
        heard = self._heard.setdefault(topic, Heard())
        self._features -= len(heard.features)
        heard.add(payload)
        self._features += len(heard.features)

    def settle(self, batch: _Numbers) -> list[str]:
        """Gives each topic the first format that finds numbers, and stamps if any does. Returns notes."""
        unread = {}
        for batch.topic, heard in self._heard.items():
            topic = batch.topic
            tried = [(form, self._numbers(form, heard, batch), batch.stamped) for form in heard.formats()]
            form, numbers, _ = max(tried, key=lambda each: (bool(each[1]), each[2]))
            units = heard.units()
            for name, value in numbers.items():
                self.formats[topic], address = form, f"{topic}#{name}" if name else topic
                parts = [part for part in name.split("/") if part]
                path = (*topic.split("/"), *(parts[:-1] if parts[1:] and parts[-1] in VALUES else parts))
                unit = units.get(path[-1] if name else "") or units.get("", "") * (len(numbers) == 1)
                boolean = str(value).strip().lower() in ("true", "false")
                self.signals[address] = form, Signal(path, "", address, unit, boolean=boolean)
            if numbers and (stamp := next(filter(None, map(unreadable_stamp, heard.bodies)), None)):
                unread[topic] = f"{topic} ({stamp[:60]})"
        remedy = "have them sent as ISO 8601, or as seconds or milliseconds since 1970"
        return [f"the stamps of {name_some(unread.values())} cannot be read: {remedy}"] if unread else []

    def _numbers(self, form: Format, heard: Heard, batch: _Numbers) -> dict[str, Any]:
        """A value of each name."""
        if form not in self._decoders:
            link = MqttSource.model_validate({"url": self._link.url, "topics": ["#"], **form.keys()})
            self._decoders[form] = new_decoder(link, {})
        decoder, paths = self._decoders[form], dict(form.paths)
        assert isinstance(decoder, JsonDecoder)
        # A lone value is the topic's own, and has no name. An object's values each have one.
        lone = paths.get("value") in (*VALUES, "[1]") and not heard.nests(str(paths["value"]))
        names = _EveryName({"": 0} if lone and "name" not in paths else {})
        if "name" in paths and not lone:
            records = getter(str(paths.get("records", "@")))(heard.bodies)
            every = [*heard.bodies, *(record for found in records for record in listed(found))]
            names.owners = set(
                map(str, getter(str(paths["name"]))([each for each in every if isinstance(each, dict)]))
            )
        batch.found, batch.stamped = {}, False
        decoder.watch(batch.topic, names)
        for payload in heard.payloads:
            decoder.decode(payload, batch)
        found = {name: batch.found[at] for name, at in names.items() if at in batch.found}
        if form.name != "json" or lone:
            return found
        return {
            name: value
            for name, value in found.items()
            if is_reading(name.split("/")["name" in paths :], value)
        }

    def _sparkplug(self, payload: bytes, batch: Batch) -> None:
        _, group, kind, node, *device = [*batch.topic.split("/"), "", ""][
            : max(batch.topic.count("/") + 1, 4)
        ]
        if not node or kind not in ("NBIRTH", "DBIRTH", "NDATA", "DDATA"):
            return
        try:
            metrics = parse(payload).metrics
        except ValueError:
            self.formats.setdefault(batch.topic, None)
            return
        if self._rebirth and kind != "NBIRTH" and (group, node) not in self.born:
            request = Payload(metrics=[REBIRTH]).SerializeToString()
            batch.replies.append((f"spBv1.0/{group}/NCMD/{node}", request))
        self.born[group, node] = self.born.get((group, node), False) or kind == "NBIRTH"
        for name, unit, boolean in sparkplug_metrics(metrics):
            self.formats[batch.topic] = _SPARKPLUG
            address = f"{'/'.join([group, node, *device])}#{name}"
            if kind.endswith("BIRTH") or address not in self.signals:
                path = (group, node, *device, *name.split("/"))
                self.signals[address] = _SPARKPLUG, Signal(path, "", address, unit, boolean=boolean)
