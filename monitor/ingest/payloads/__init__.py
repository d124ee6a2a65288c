"""The formats of MQTT payloads. Nothing here does I/O."""

from collections.abc import Mapping

from monitor.config.connections import MqttSource
from monitor.ingest.payloads.batch import Batch
from monitor.ingest.payloads.decoder import Decoder
from monitor.ingest.payloads.gateways import Kepware, Neuron
from monitor.ingest.payloads.opcua_json import OpcUaJson
from monitor.ingest.payloads.paths import JsonPaths
from monitor.ingest.payloads.plain import Plain
from monitor.ingest.payloads.sparkplug import Sparkplug

__all__ = ["Batch", "Decoder", "new_decoder"]


def new_decoder(link: MqttSource, addresses: Mapping[int, str]) -> Decoder:
    if link.format == "json":
        return JsonPaths(addresses, link.paths)
    if link.format == "sparkplug":
        return Sparkplug(addresses, link.rebirth)
    if link.format == "kepware":
        return Kepware(addresses)
    if link.format == "neuron":
        return Neuron(addresses)
    return OpcUaJson(addresses) if link.format == "opcua-json" else Plain(addresses)
