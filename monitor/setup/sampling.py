"""One reading of each meter, taken as the daemon would take it, without disturbing one that is running."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isnan, nan

from asyncua.ua.uaerrors._base import UaError

from monitor.config import Site
from monitor.config.connections import FolderSource, MqttBroker, MqttSource, OpcUaSource
from monitor.domain.settings import Settings
from monitor.ingest.inbox import Inbox
from monitor.ingest.mqtt.discovery import Discovery
from monitor.ingest.opcua import Session
from monitor.ingest.opcua.changes import instant
from monitor.ingest.opcua.nodes import Nodes, node_id
from monitor.ingest.opcua.polling import read_values
from monitor.ingest.payloads import Batch, new_decoder
from monitor.ingest.source import Feed, Reason, describe
from monitor.setup.drops import newest_readings

GOOD = "good"
_Link = OpcUaSource | MqttBroker | FolderSource
_UNREADABLE = ("BadNodeId", "BadNotReadable", "BadUserAccessDenied", "BadAttributeIdInvalid")
_OF_THE_PLANT = (Reason.BAD_QUALITY, Reason.NOT_A_NUMBER)  # no change to the config would mend these


@dataclass(frozen=True, slots=True)
class Sample:
    quality: str
    value: float = nan  # in the meter's own unit
    time: int | None = None
    wrong: bool = False  # its address or format is


@dataclass(slots=True)
class Sampled:
    samples: dict[int, Sample] = field(default_factory=dict)  # by the meter's position
    failures: dict[str, str] = field(default_factory=dict)  # by source


async def sample_site(site: Site, seconds: float) -> Sampled:
    sampled = Sampled()

    async def attempt(name: str, link: _Link) -> None:
        addresses = {at: meter.address for at, meter in enumerate(site.meters) if meter.source == name}
        try:
            if isinstance(link, OpcUaSource):
                sampled.samples |= await _read(Session(link, site.config.state_dir), addresses)
            elif isinstance(link, MqttSource):
                sampled.samples |= await _hear(link, addresses, site.settings, seconds)
            elif isinstance(link, FolderSource):
                meters = {at: site.meters[at] for at in addresses}
                newest, refused = await asyncio.to_thread(
                    newest_readings, link, meters, site.settings.timezone
                )
                sampled.samples |= {at: _from_a_file(newest.get(at)) for at in addresses}
                sampled.failures |= {f"{name}, {file}": why for file, why in refused.items()}
            else:
                await Discovery(link).log_in()
        except Exception as error:
            sampled.failures[name] = describe(error)

    links: dict[str, _Link] = {each.name: each.link for each in site.config.sources}
    if site.config.alerts.mqtt:
        links["(alerts)"] = site.config.alerts.mqtt
    await asyncio.gather(*map(attempt, links, links.values()))
    return sampled


def _from_a_file(newest: tuple[int, float] | None) -> Sample:
    if newest is None:
        return Sample("no file has its address")
    return Sample("bad quality" if isnan(newest[1]) else GOOD, newest[1], newest[0])


class _Reasons(Feed):
    """Keeps the latest rejection, where the daemon would log it."""

    latest: tuple[Reason, str] | None = None

    def reject(self, reason: Reason, address: str, detail: object, count: int = 1) -> None:
        self.latest = reason, str(detail)[:80]

    def sample(self, value: float, time: int | None) -> Sample:
        latest, self.latest = self.latest, None
        if latest is None:
            return Sample(GOOD, value, time)
        reason, detail = latest
        wrong = reason not in _OF_THE_PLANT or detail.startswith(_UNREADABLE)
        return Sample(f"{reason.replace('_', ' ')}: {detail}", nan, time, wrong)


async def _read(session: Session, addresses: Mapping[int, str]) -> dict[int, Sample]:
    feed, samples, ids = _Reasons("", Inbox()), {}, {}
    async with session.connected() as client:
        namespaces = await client.get_namespace_array()
        for meter, address in addresses.items():
            try:
                ids[meter] = node_id(address, namespaces)
            except (UaError, ValueError) as error:
                samples[meter] = Sample(f"bad node: {error}", wrong=True)
        values = await read_values(session, list(ids.values()))
    nodes = Nodes(addresses, feed, None)
    for meter, data in zip(ids, values, strict=True):
        time = instant(data.SourceTimestamp) or instant(data.ServerTimestamp)
        samples[meter] = feed.sample(nodes.number(meter, data), time)
    return samples


class _Unused(Batch):
    """Notes why a meter's value, or a topic's whole message, gave no reading."""

    def __init__(self, feed: Feed, settings: Settings) -> None:
        super().__init__(feed, settings)
        self._reasons = _Reasons("", Inbox())
        self.meters: dict[int, Sample] = {}
        self.topics: dict[str, Sample] = {}
        self._meter: int | None = None

    def reject(self, reason: Reason, detail: object) -> None:
        self._reasons.reject(reason, self.topic, detail)
        if self._meter is not None:
            self.meters[self._meter] = self._reasons.sample(nan, None)
        elif reason is not Reason.UNKNOWN_TOPIC:
            self.topics[self.topic] = self._reasons.sample(nan, None)

    def add_at(self, meter: int, value: object, time: int | None, fault: Reason | None = None) -> None:
        undated, aged, before = time is None and self.aged, self.aged, len(self.samples)
        self.aged, self._meter = False, meter  # so that a retained value is read too
        super().add_at(meter, value, time, fault)
        self.aged, self._meter = aged, None
        if undated and len(self.samples) > before and not isnan(number := self.samples.pop()[2]):
            self.meters[meter] = Sample("retained with no timestamp, so `run` skips it", number)


async def _hear(
    link: MqttSource, addresses: Mapping[int, str], settings: Settings, seconds: float
) -> dict[int, Sample]:
    visit, decoder = Discovery(link), new_decoder(link, addresses)
    unused = _Unused(visit.feed, settings)
    await visit.listen(link.topics, decoder, unused, seconds, lambda: len(visit.newest) == len(addresses))

    def sample(meter: int) -> Sample:
        time, value = visit.newest.get(meter, (None, nan))
        if not isnan(value):
            return Sample(GOOD, value, time)
        if why := unused.meters.get(meter) or unused.topics.get(addresses[meter].partition("#")[0]):
            return replace(why, time=time)
        if time is not None:
            return Sample("withdrawn by its node", time=time)
        return Sample("no Sparkplug birth or change came" if link.by_exception else "nothing came")

    return {meter: sample(meter) for meter in addresses}
