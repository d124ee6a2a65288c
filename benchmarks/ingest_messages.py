"""Readings as each payload format's messages, for `benchmarks.ingest`.

A writer takes (tag, value, Unix milliseconds, whether it is good) for each reading, and the message's number.
"""

import json
from datetime import UTC, datetime
from functools import lru_cache

from monitor.ingest.payloads.sparkplug_wire import Payload

_SPARKPLUG_TYPES = {float: (10, "double_value"), int: (3, "int_value"), bool: (11, "boolean_value")}


def compact(body):
    return json.dumps(body, separators=(",", ":")).encode()


@lru_cache(1000)
def iso(stamp):
    return datetime.fromtimestamp(stamp / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def plain(readings, _number):
    ((tag, value, stamp, _),) = readings
    return f"scada/{tag}", json.dumps({"value": value, "timestamp": stamp}).encode()


def bare(readings, _number):
    ((tag, value, _, _),) = readings
    return f"scada/{tag}", compact(value)


def kepware(readings, _number):
    values = [{"id": tag, "v": value, "q": good, "t": stamp} for tag, value, stamp, good in readings]
    return "scada/all", compact({"timestamp": readings[0][2], "values": values})


def neuron(readings, _number):
    values = {tag: value for tag, value, _, good in readings if good}
    errors = {tag: 3002 for tag, _, _, good in readings if not good}
    return "scada/all", compact(
        {"timestamp": readings[0][2], "node": "ps1", "values": values, "errors": errors}
    )


def opcua_json(readings, _number):
    fields = {
        tag: {"Value": value, "SourceTimestamp": iso(stamp)} | ({} if good else {"StatusCode": 0x808C_0000})
        for tag, value, stamp, good in readings
    }
    message = {"DataSetWriterId": 7, "Timestamp": iso(readings[0][2]), "Payload": fields}
    return "scada/all", compact({"MessageType": "ua-data", "Messages": [message]})


def records(readings, _number):
    log = [[tag, stamp, value, 192 if good else 0] for tag, value, stamp, good in readings]
    return "scada/all", compact({"log": log})


def sparkplug(readings, number):
    """The first is the birth, and must hold every tag."""
    message = Payload(timestamp=readings[0][2], seq=number % 256)
    for tag, value, stamp, good in readings:
        datatype, field = _SPARKPLUG_TYPES[type(value)]
        metric = message.metrics.add(alias=int(tag[1:]), timestamp=stamp, datatype=datatype, **{field: value})
        if not number:
            metric.name = tag.encode()
        if not good:
            metric.properties.keys.append(b"Quality")
            metric.properties.values.add(int_value=0)
    return f"spBv1.0/town/{'NDATA' if number else 'NBIRTH'}/works", message.SerializeToString()


_PATHS = {"records": "log", "name": "[0]", "time": "[1]", "value": "[2]", "quality": "[3]", "good": ["192"]}
# What a meter's address begins with, the source's keys, and the writer.
FORMATS = {
    "plain": ("scada/", {}, plain),
    "bare": ("scada/", {}, bare),
    "kepware": ("scada/all#", {"format": "kepware"}, kepware),
    "neuron": ("scada/all#", {"format": "neuron"}, neuron),
    "opcua-json": ("scada/all#", {"format": "opcua-json"}, opcua_json),
    "json": ("scada/all#", {"format": "json", "paths": _PATHS}, records),
    "sparkplug": ("town/works#", {"format": "sparkplug", "topics": ["spBv1.0/#"]}, sparkplug),
}
