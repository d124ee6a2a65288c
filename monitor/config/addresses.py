"""The syntax of MQTT topics and OPC UA node ids. Each check raises ValueError with the remedy."""

import re
from functools import cache

_NODE_ID = re.compile(
    r"(?:ns=(?P<index>[0-9]{1,5});|nsu=[^;]+;)?"
    r"(?:i=(?P<number>[0-9]{1,10})|s=.+|g=[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|b=[A-Za-z0-9+/]+=*)"
)


def check_node_id(address: str) -> str:
    match = _NODE_ID.fullmatch(address)
    if not match or int(match["index"] or 0) >= 2**16 or int(match["number"] or 0) >= 2**32:
        raise ValueError(
            f"{address!r} is not an OPC UA node id: write one such as ns=2;s=PS1.Flow, ns=2;i=1001 "
            "or nsu=urn:plant;s=PS1.Flow"
        )
    return address


def _check_text(topic: str) -> None:
    if not topic or not topic.isprintable() or len(topic.encode()) > 65_000:
        raise ValueError(f"{topic[:80]!r} is not an MQTT topic: write one such as scada/ps1/flow")


def check_topic(topic: str) -> str:
    _check_text(topic)
    if "+" in topic or "#" in topic:
        raise ValueError(f"{topic!r} holds a wildcard: write one whole topic, with no + or #")
    return topic


def check_filter(pattern: str) -> str:
    _check_text(pattern)
    if not re.fullmatch(r"(?:(?:\+|[^/+#]*)/)*(?:[+#]|[^/+#]*)", pattern):
        raise ValueError(
            f"{pattern!r} is not a topic filter: + stands for one whole level and # for the rest, "
            "as in scada/+/flow or scada/#"
        )
    return pattern


def covers(pattern: str, topic: str) -> bool:
    """Whether a subscription to the filter receives the topic."""
    return _as_regex(pattern).fullmatch(topic) is not None


@cache
def _as_regex(pattern: str) -> re.Pattern[str]:
    levels = re.sub(r"^\$share/[^/]+/", "", pattern).split("/")
    fixed = "/".join("[^/]*" if level == "+" else re.escape(level) for level in levels if level != "#")
    rest = "" if levels[-1] != "#" else "(/.*)?" if levels[1:] else ".*"
    # A wildcard does not reach the broker's own topics.
    return re.compile((r"(?!\$)" if levels[0] in ("+", "#") else "") + fixed + rest, re.DOTALL)


def sparkplug_topics(address: str) -> list[str]:
    """What a Sparkplug meter needs: all of its node's messages, since they are numbered together."""
    match = re.fullmatch(r"(?!spBv1\.0/)([^/+#]+)/([^/+#]+)(?:/[^/+#]+)?#.+", address)
    if not match:
        raise ValueError(
            f"{address!r} is not a Sparkplug metric: write GROUP/NODE#METRIC or GROUP/NODE/DEVICE#METRIC"
        )
    return [
        f"spBv1.0/{match[1]}/{sender}{kind}/{match[2]}{device}"
        for sender, device in (("N", ""), ("D", "/+"))
        for kind in ("BIRTH", "DATA", "DEATH")
    ]
