"""Builds the sources that a site's config names."""

from collections.abc import Mapping

from monitor.config import Site
from monitor.domain.meters import Reporting
from monitor.ingest.mqtt import MqttSource
from monitor.ingest.opcua import OpcUaSource
from monitor.ingest.source import Source


def build_sources(site: Site, journalled: Mapping[str, int] | None = None) -> dict[str, Source]:
    """`journalled` is the time of each source's last stored reading, which is when its outage began."""
    sources: dict[str, Source] = {}
    settings, state_dir = site.settings, site.config.state_dir
    for entry in site.config.sources:
        addresses = {at: meter.address for at, meter in enumerate(site.meters) if meter.source == entry.name}
        since = (journalled or {}).get(entry.name)
        if entry.opcua:
            sources[entry.name] = OpcUaSource(entry.opcua, addresses, settings, state_dir, since)
        elif entry.mqtt:
            identity = f"{site.path.resolve()} source {entry.name}"
            held = [at for at in addresses if site.meters[at].reporting is Reporting.ON_CHANGE]
            sources[entry.name] = MqttSource(
                entry.mqtt, addresses, settings, state_dir, identity, since, held
            )
        elif entry.folder:
            from monitor.ingest.folder import FolderSource  # any other site is spared polars

            sources[entry.name] = FolderSource(
                entry.folder, {at: site.meters[at] for at in addresses}, settings
            )
    return sources
