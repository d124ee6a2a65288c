"""The config's sources and alerts."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from monitor.config.addresses import check_filter, check_node_id, check_topic, covers
from monitor.config.values import Name, Section, url_of

MqttUrl = Annotated[str, url_of("mqtt", port=1883)]


class OpcUaSource(Section):
    """An OPC UA server. A meter's address is its node id."""

    url: Annotated[str, url_of("opc.tcp", port=4840)] = Field(
        description="The server's endpoint, such as opc.tcp://plant:4840."
    )
    security: Literal["none"] = Field(
        description="Write `security: none` to accept a link that is neither signed nor encrypted."
    )

    def check_address(self, address: str) -> None:
        check_node_id(address)


class MqttBroker(Section):
    """How to reach a broker."""

    url: MqttUrl = Field(description="The broker, such as mqtt://broker:1883.")


class MqttSource(MqttBroker):
    """An MQTT broker. A meter's address is its topic."""

    topics: tuple[Annotated[str, AfterValidator(check_filter)], ...] = Field(
        min_length=1, description='The topic filters to subscribe to, such as ["scada/#"].'
    )
    format: Literal["plain"] = Field(
        default="plain",
        description="`plain` is a bare number or boolean, or JSON with `value` and `timestamp`.",
    )

    def check_address(self, address: str) -> None:
        check_topic(address)
        if not any(covers(pattern, address) for pattern in self.topics):
            raise ValueError(
                f"the topic {address!r} would never arrive, as its source subscribes only to "
                f"{', '.join(self.topics)}: correct it, or add it to the source's topics"
            )


class Source(Section):
    """One link to the plant, by either OPC UA or MQTT."""

    name: Name = Field(description="What the meters table and the metrics call this source.")
    opcua: OpcUaSource | None = Field(default=None, description="Subscribe to an OPC UA server.")
    mqtt: MqttSource | None = Field(default=None, description="Subscribe to an MQTT broker.")

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if (self.opcua is None) == (self.mqtt is None):
            raise ValueError("a source has one protocol: give it either `opcua` or `mqtt`")
        return self

    @property
    def link(self) -> OpcUaSource | MqttSource:
        link = self.opcua or self.mqtt
        assert link is not None
        return link


class MqttAlerts(MqttBroker):
    """The broker that events are published to."""

    topic: Annotated[str, AfterValidator(check_topic)] = Field(
        default="",  # the config fills it in, since it knows the site
        validate_default=False,
        description="What comes before /events, /active and /status. By default, mainswatch/<site>.",
    )


class Alerts(Section):
    """Where events are sent."""

    mqtt: MqttAlerts | None = Field(
        default=None, description="Publish each change of an event to an MQTT broker."
    )
