"""The config's sources and alerts."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from monitor.config.addresses import check_filter, check_node_id, check_topic, covers, sparkplug_topics
from monitor.config.channels import Channel
from monitor.config.paths import Paths
from monitor.config.secrets import Secret
from monitor.config.values import (
    Duration,
    ExistingFile,
    KeyProblemError,
    Name,
    RelativePath,
    Section,
    Timezone,
    url_of,
)
from monitor.domain.columns import Columns
from monitor.domain.times import MILLISECOND


class Login(Section):
    """Who we are to a server, and whom we take it to be."""

    username: str | None = Field(default=None, description="The user to log in as.")
    password: Secret | None = Field(default=None, description="Where that user's password is kept.")
    certificate: ExistingFile | None = Field(default=None, description="Our certificate.")
    key: Secret | None = Field(default=None, description="Where our certificate's private key is kept.")
    trust: ExistingFile | None = Field(
        default=None, description="The server's certificate, or that of the authority that issued it."
    )

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        self._needs("password", "username")
        self._needs("certificate", "key")
        self._needs("key", "certificate")
        return self

    def _needs(self, key: str, other: str) -> None:
        if getattr(self, key) is not None and getattr(self, other) is None:
            raise KeyProblemError(f"this goes with `{other}`: add that", key)

    def _unused(self, why: str, *keys: str) -> None:
        for key in keys:
            if key in self.model_fields_set:
                raise KeyProblemError(f"this has no effect {why}", key)


class OpcUaSource(Login):
    """An OPC UA server. A meter's address is its node id."""

    url: Annotated[str, url_of("opc.tcp", port=4840)] = Field(
        description="The server's endpoint, such as opc.tcp://plant:4840."
    )
    security: Literal["sign_and_encrypt", "sign", "none"] = Field(
        default="sign_and_encrypt", description="`none` accepts a link that is neither signed nor encrypted."
    )
    user_certificate: ExistingFile | None = Field(
        default=None, description="A certificate to log in with, in place of a user name."
    )
    user_key: Secret | None = Field(default=None, description="Where its private key is kept.")
    poll: Duration | None = Field(
        default=None, description="Read the nodes this often, for a server that subscribes badly."
    )
    sampling: Duration | None = Field(
        default=None,
        description="How fresh a value the server must get from its device. By default, half a step.",
    )
    backfill: Duration = Field(
        default="1d", description="The most history to fetch after an outage; 0s for none."
    )  # type: ignore[assignment]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._needs("user_certificate", "user_key")
        self._needs("user_key", "user_certificate")
        if self.user_certificate:
            self._unused("beside `user_certificate`: keep one way to log in", "username")
        if self.security == "none":
            self._unused(
                "under `security: none`: remove one of them", "trust", "certificate", "user_certificate"
            )
        if self.poll is not None and self.poll < 100 * MILLISECOND:
            raise KeyProblemError("this is too short: give at least 100ms", "poll")
        return self

    @property
    def by_exception(self) -> bool:
        """Whether an unchanged value is left unsaid."""
        return True

    def check_address(self, address: str) -> None:
        check_node_id(address)


class MqttBroker(Login):
    """How to reach a broker."""

    url: Annotated[str, url_of("mqtt", "mqtts", port=1883)] = Field(
        description="The broker, such as mqtts://broker:8883, or mqtt://broker:1883 for no TLS."
    )
    version: Literal["auto", "5", "3.1.1"] = Field(
        default="auto", description="The version of MQTT to speak."
    )
    client_id: Annotated[str, AfterValidator(check_topic)] | None = Field(
        default=None, description="By default one is made, which a source keeps in the state folder."
    )

    @property
    def tls(self) -> bool:
        return self.url.lower().startswith("mqtts:")

    @model_validator(mode="after")
    def _tls_is_on(self) -> Self:
        if not self.tls:
            self._unused("without TLS: begin the URL with mqtts://", "trust", "certificate")
        return self


class MqttSource(MqttBroker):
    """An MQTT broker. A meter's address is its topic, then # and its name if a message holds several."""

    topics: tuple[Annotated[str, AfterValidator(check_filter)], ...] = Field(
        min_length=1, description='The topic filters to subscribe to, such as ["scada/#"].'
    )
    format: Literal["plain", "json", "kepware", "neuron", "opcua-json", "sparkplug"] = Field(
        default="plain",
        description="`plain` is a bare number or boolean, or JSON with `value` and `timestamp`.",
    )
    paths: Paths = Field(default_factory=Paths, description="Where the `json` format finds things.")
    rebirth: bool = Field(
        default=False, description="Allow a request to a Sparkplug node that it send its births again."
    )

    @model_validator(mode="after")
    def _keys_of_the_format(self) -> Self:
        for key, owner in (("paths", "json"), ("rebirth", "sparkplug")):
            if self.format != owner:
                self._unused(f"unless the format is `{owner}`: set that, or remove this", key)
        return self

    @property
    def by_exception(self) -> bool:
        return self.format == "sparkplug"

    def check_address(self, address: str) -> None:
        topic, _, name = address.partition("#")
        if self.format == "sparkplug":
            needed = sparkplug_topics(address)
        elif not name and (self.paths.name or self.format not in ("plain", "json")):
            raise ValueError(f"{address!r} names no value within a message: write it as TOPIC#NAME")
        else:
            needed = [check_topic(topic if name and self.format != "plain" else address)]
        for topic in needed:
            if not any(covers(pattern, topic) for pattern in self.topics):
                raise ValueError(
                    f"the topic {topic!r} would never arrive, as its source subscribes only to "
                    f"{', '.join(self.topics)}: correct it, or add it to the source's topics"
                )


def _listed(given: object) -> object:
    return given if isinstance(given, list | tuple) else [given]


_Names = Annotated[
    tuple[str, ...], BeforeValidator(_listed), WithJsonSchema({"type": ["array", "string", "number"]})
]


class FolderSource(Section):
    """A folder of files that `replay` could read. A meter's address is its tag in them, or FILES#TAG."""

    path: RelativePath = Field(description="The folder, which is read with those within it.")
    files: str = Field(default="*", description='The names to read, such as "*.csv".')
    settle: Duration = Field(
        default="30s", description="How long a file must stay unchanged before it is read."
    )  # type: ignore[assignment]
    timezone: Timezone | None = Field(default=None, description="Of times without one; else the site's.")
    date_order: Literal["dmy", "mdy"] | None = Field(
        default=None, description="For dates that could be read either way."
    )
    ignore: _Names = Field(default=(), description="Columns to leave out.")
    time_column: _Names = Field(default=(), description="The stamps, or a date and a time of day.")
    zone_column: _Names = Field(default=(), description="The time zones or offsets, or `none`.")
    tag_column: _Names = Field(default=(), description="What says whose reading a row is, or `none`.")
    value_column: _Names = Field(default=(), description="The readings.")
    quality_column: _Names = Field(default=(), description="Their quality, or `none`.")
    good: _Names = Field(default=(), description="The qualities that are good.")
    header_line: int | None = Field(default=None, ge=1, description="The line of the headings.")

    @model_validator(mode="after")
    def _settles(self) -> Self:
        if self.settle < 100 * MILLISECOND:
            raise KeyProblemError("this is too short: give at least 100ms", "settle")
        return self

    @property
    def columns(self) -> Columns:
        roles = self.time_column, self.zone_column, self.tag_column, self.value_column, self.quality_column
        return Columns(*roles, self.good, self.header_line)

    @property
    def url(self) -> str:
        return str(self.path / self.files)

    @property
    def by_exception(self) -> bool:
        return False

    def check_address(self, address: str) -> None:
        """Any text may be a tag."""


class Source(Section):
    """One link to the plant: OPC UA, MQTT or a folder."""

    name: Name = Field(description="What the meters table and the metrics call this source.")
    opcua: OpcUaSource | None = Field(default=None, description="Subscribe to an OPC UA server.")
    mqtt: MqttSource | None = Field(default=None, description="Subscribe to an MQTT broker.")
    folder: FolderSource | None = Field(default=None, description="Read the files that land in a folder.")

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if sum(link is not None for link in (self.opcua, self.mqtt, self.folder)) != 1:
            raise ValueError("a source has one protocol: give it either `opcua`, `mqtt` or `folder`")
        return self

    @property
    def link(self) -> OpcUaSource | MqttSource | FolderSource:
        link = self.opcua or self.mqtt or self.folder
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
    notify: tuple[Channel, ...] = Field(default=(), description="Send news of each event to people.")

    @model_validator(mode="after")
    def _distinct_channels(self) -> Self:
        keys = [channel.key for channel in self.notify]
        if len(set(keys)) < len(keys) or len(self.channels) < len(keys):
            raise KeyProblemError("two channels have the same URL or name: remove or rename one", "notify")
        return self

    @property
    def channels(self) -> dict[str, Channel]:
        return {channel.name or str(place): channel for place, channel in enumerate(self.notify, 1)}
