"""What `init --mqtt` makes of JSON in no known format, and that the daemon's decoders then read it so."""

import json
import time
from datetime import UTC, datetime

import pytest

from monitor.ingest.mqtt.discovery import Discovery
from tests.ingest.payloads.reading import Reader
from tests.setup.commands import described, init

S = int(time.time()) - 7200
MS, ISO = 1000 * S, datetime.fromtimestamp(S, UTC).isoformat()
RADIO = {"time": ISO, "dr": 3, "fCnt": 4, "fPort": 0, "adr": True, "rxInfo": [{"rssi": -90, "time": ISO}]}
UPLINK = {"f_cnt": 1, "rx_metadata": [{"rssi": -90}], "settings": {"frequency": "868100000"}}
STACK = {"received_at": ISO, "end_device_ids": {"dev_addr": "26011234"}}
# By topic: its messages in order, and the readings that they hold.
HEARD = {
    "empty-first": ([RADIO, RADIO | {"object": {"flow": 1.5}}, RADIO], {"flow": 1.5}),
    "stack": (
        [
            STACK | {"uplink_message": UPLINK},
            STACK | {"uplink_message": UPLINK | {"decoded_payload": {"a": {"b": 2.5}}}},
        ],
        {"a/b": 2.5},
    ),
    "only-radio": ([RADIO], {}),
    "hello-first": (["online", {"uptime": 5, "ts": MS}, {"ts": MS, "flow": 3.5}], {"uptime": 5, "flow": 3.5}),
    "ts-values": ([{"ts": MS, "values": {"flow": 4.5}}], {"flow": 4.5}),
    "deep": (
        [{"meta": {"sampled": ISO}, "d": {"in": {"q": 5.5}, "out": {"q": 6.5}}}],
        {"in/q": 5.5, "out/q": 6.5},
    ),
    "both": ([{"Time": ISO, "level": 7.5, "data": {"battery": 3.6}}], {"level": 7.5, "data/battery": 3.6}),
    "own-stamps": (
        [{"flow": {"value": 8.5, "ts": MS, "unit": "m3/h"}, "head": {"value": 9.5, "ts": MS}}],
        {"flow/value": 8.5, "head/value": 9.5},
    ),
    "named": (
        [
            {
                "at": S,
                "readings": [{"sensor": "F", "value": 10.5, "unit": "bar"}, {"sensor": "P", "value": 11.5}],
            }
        ],
        {"F": 10.5, "P": 11.5},
    ),
    "no-kepware": ([{"time": ISO, "values": [{"name": "F", "value": 12.5}]}], {"F": 12.5}),
    "pairs": ([{"log": [[S - 60, 0.5], [S, 13.5]]}], {"": 13.5}),
    "rows": ([[{"t": S - 60, "flow": 0.5}, {"t": S, "flow": 14.5}]], {"flow": 14.5}),
    "gateway": (
        [{"Well 1": [{"ts": MS, "values": {"q": 15.5}}], "Well 2": [{"ts": MS, "values": {"q": 16.5}}]}],
        {"Well 1/values/q": 15.5, "Well 2/values/q": 16.5},
    ),
    "shared": (
        [{"ts": MS, "flow": 17.5, "deviceId": "a"}, {"ts": MS, "flow": 18.5, "deviceId": "b"}],
        {"a/flow": 17.5, "b/flow": 18.5},
    ),
    "bad-first": (
        [{"value": 0, "quality": 0, "TS": MS}, {"value": 19.5, "quality": 192, "TS": MS + 1}],
        {"": 19.5},
    ),
    "stamp-later": ([{"value": 0.5}, {"value": 20.5, "measuredAt": ISO}], {"": 20.5}),
    "object-value": ([{"timestamp": S, "value": {"flow": 21.5}}], {"flow": 21.5}),
    "beside-a-list": (
        [{"at": MS, "relays": [{"snr": 7, "at": MS}], "decoded": {"flow": 22.5}}],
        {"relays/snr": 7, "decoded/flow": 22.5},
    ),
    "volts": ([{"v": 3.5, "total": 1_234_567_890, "epoch": S}], {"v": 3.5, "total": 1_234_567_890}),
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A broker could not promise the order in which the messages are first heard, within a short wait."""

    async def listen(_self, _topics, ear, batch, *_):
        for topic, (bodies, _) in (HEARD | {"odd": ([{"time": "13/02/2025 10:00", "flow": 1}], {})}).items():
            for body in bodies:
                batch.topic = f"site/{topic}"
                ear.decode(json.dumps(body).encode(), batch)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Discovery, "listen", listen)
        return init(tmp_path_factory.mktemp("first") / "north", "--mqtt", "mqtt://127.0.0.1:1883")


@pytest.mark.parametrize("name", HEARD)
def test_each_number_is_found_and_then_read_with_its_stamp(written, name):
    (site, _), (bodies, values), topic = written, HEARD[name], f"site/{name}"
    meters = [meter for meter in site.meters if meter.address.partition("#")[0] == topic]
    assert sorted(meter.address.partition("#")[2] for meter in meters) == sorted(values)
    for meter in meters:
        (link,) = (source.link for source in site.config.sources if source.name == meter.source)
        read = Reader(meter.address, **link.model_dump(include={"format", "paths"}, exclude_unset=True))
        samples = [(round(time), value) for body in bodies for _, time, value in read(body, topic)]
        assert (S, values[meter.address.partition("#")[2]]) in samples
        assert (S, 0) not in samples


def test_units_are_taken_and_what_cannot_be_read_is_said(written):
    site, said = written
    assert {("flow", "m3/h"), ("pressure", "bar")} < set(described(site).values())
    assert "no number was found in them: the topics site/only-radio" in said
    assert "the stamps of site/odd (time: 13/02/2025 10:00) cannot be read" in said
