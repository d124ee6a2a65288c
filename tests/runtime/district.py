"""A small site whose meters share two demands, hour by hour."""

import json

import numpy as np

from monitor.domain.times import DAY, HOUR, format_instant

TAGS = ["F1", "F2", "F3", "F4", "F5", "F6"]
METERS = "tag,source,address\n" + "".join(f"{tag},loggers,scada/{tag}\n" for tag in TAGS)
START = 20_000 * DAY
LEARNED = 16 * 24  # hours


def config(broker, **analysis):
    return {
        "analysis": {"step": "1h", "learn": "14d", "clock": "data", **analysis},
        "sources": [{"name": "loggers", "mqtt": {"url": broker, "topics": ["scada/#"]}}],
        "alerts": {"mqtt": {"url": broker}},
    }


def write_site(folder, broker):
    (folder / "meters.csv").write_text(METERS)
    basics = {"site": "north", "meters": "meters.csv", "http": {"listen": "127.0.0.1:0"}}
    (folder / "config.yaml").write_text(json.dumps(basics | config(broker)))
    return folder / "config.yaml"


def readings(first, last, bias=0.0):
    """(instant, values) for each of these hours. `bias` is added to F2."""
    for hour in range(first, last):
        random = np.random.default_rng(hour)
        east, west = 30 + 10 * np.sin(2 * np.pi * hour / 24) + random.normal(0, 2, 2)
        values = np.array([east, west, east + west, 2 * east + west, east + 3 * west, 2 * west - east])
        yield START + hour * HOUR, (values + random.normal(0, 0.1, 6) + bias * np.eye(6)[1]).round(3).tolist()


def messages(first, last, bias=0.0):
    for instant, values in readings(first, last, bias):
        for tag, value in zip(TAGS, values, strict=True):
            yield f"scada/{tag}", json.dumps({"value": value, "timestamp": format_instant(instant)})


def write_export(path, first, last):
    lines = (",".join([format_instant(at), *map(str, values)]) for at, values in readings(first, last))
    path.write_text("\n".join([",".join(["time", *TAGS]), *lines]))
    return path
