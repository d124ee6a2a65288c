"""Builds the sources that a site's config names."""

from collections.abc import Mapping

from monitor.config import Site
from monitor.ingest.mqtt import MqttSource
from monitor.ingest.opcua import OpcUaSource
from monitor.ingest.source import Source


def build_sources(site: Site, journalled: Mapping[str, int] | None = None) -> dict[str, Source]:
    """`journalled` is the time of each source's last stored reading, from which history is fetched."""
    sources: dict[str, Source] = {}
    for entry in site.config.sources:
        addresses = {at: meter.address for at, meter in enumerate(site.meters) if meter.source == entry.name}
        if entry.opcua:
            sources[entry.name] = OpcUaSource(entry.opcua.url, addresses, site.settings)
        elif entry.mqtt:
            identity = f"{site.path.resolve()} source {entry.name}"
            meters = {topic: at for at, topic in addresses.items()}
            sources[entry.name] = MqttSource(
                entry.mqtt.url, identity, entry.mqtt.topics, meters, site.settings
            )
    return sources
