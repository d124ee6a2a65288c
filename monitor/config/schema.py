"""The config's keys. Once validated, durations are microseconds, paths are whole and defaults are filled."""

import re
from collections.abc import Callable
from math import inf
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ByteSize, Field, ValidationInfo, field_validator, model_validator

from monitor.config.connections import Alerts, Source
from monitor.config.crs import check_crs
from monitor.config.secrets import Secret
from monitor.config.values import (
    Address,
    Duration,
    ExistingFile,
    KeyProblemError,
    Name,
    RelativePath,
    Section,
    Timezone,
    split_address,
    url_of,
)
from monitor.config.zones import check_holidays
from monitor.domain.settings import MIN_PRESSURE, Clock
from monitor.domain.state import Priors
from monitor.domain.times import DAY, MILLISECOND, SECOND, format_duration

_LONGEST = 3660 * DAY


class ServerTls(Section):
    """The listener's identity. Both files are read again at a reload."""

    certificate: ExistingFile = Field(description="Its certificate in PEM, then any intermediate ones.")
    key: Secret = Field(description="Its private key in PEM, with no pass phrase.")


class Http(Section):
    """The server of the metrics, the health checks and the status page."""

    listen: Address = Field(default="127.0.0.1:9810", description="The HOST:PORT to listen on.")
    tls: ServerTls | None = Field(default=None, description="Serve HTTPS in place of HTTP.")
    password: Secret | None = Field(
        default=None, description="Asked of every reader, by HTTP Basic with any user name."
    )
    hosts: tuple[str, ...] = Field(
        default=(), description="Names that clients reach this machine by, other than its own."
    )
    url: Annotated[str, url_of("https", "http", port=9810)] | None = Field(
        default=None, description="Where people open the status page, for the links in notices and alerts."
    )

    @field_validator("hosts")
    @classmethod
    def _bare_names(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        for at, host in enumerate(hosts):
            if not re.fullmatch(r"[\w.-]+", host, re.ASCII):
                raise KeyProblemError("give only a name, such as scada.example.org: no port or wildcard", at)
        return hosts

    @property
    def host(self) -> str:
        return split_address(self.listen)[0]

    @property
    def port(self) -> int:
        return split_address(self.listen)[1]


class Analysis(Section):
    """The rolling matrix and its analyzer."""

    step: Duration = Field(
        default="1m", description="The time that one row of the matrix covers; from 100ms up."
    )  # type: ignore[assignment]
    learn: Duration = Field(
        default="14d", description="The history needed before learned-model events are raised."
    )  # type: ignore[assignment]
    window: Duration | None = Field(
        default=None,
        description="The usable history that the baseline rolls over. By default, twice `learn`.",
    )
    every: Duration = Field(
        default_factory=lambda keys: keys.get("step", 0),
        validate_default=False,
        description="How often the analyzer runs. By default, one step.",
    )
    lateness: Duration = Field(
        default_factory=lambda keys: 2 * keys.get("step", 0),
        validate_default=False,
        description="How long a row waits for stragglers. By default, two steps.",
    )
    false_events: float | None = Field(
        default=None,
        gt=0,
        le=10_000,
        description="The yearly ceiling on events from noise alone, for the whole site."
        " By default 4, or 4 for each 1,000 meters of a larger site.",
    )
    clock: Clock = Field(
        default=Clock.WALL,
        description="`wall`, or `data` to let time follow the readings' stamps, as in play-back.",
    )
    timeout: Duration = Field(
        default="2m", description="How long one piece of analysis may take before it counts as hung."
    )  # type: ignore[assignment]

    @model_validator(mode="after")
    def _in_proportion(self) -> Self:
        least = {
            "step": (100 * MILLISECOND, "100ms"),
            "learn": (self.step, f"one step, {format_duration(self.step)}"),
            "window": (self.learn, f"`learn`, {format_duration(self.learn)}"),
            "every": (MILLISECOND, "1ms"),
            "lateness": (0, "0s"),
            "timeout": (SECOND, "1s"),
        }
        for key, (shortest, words) in least.items():
            duration = getattr(self, key)
            if duration is not None and duration < shortest:
                raise KeyProblemError(f"{format_duration(duration)} is too short: give at least {words}", key)
            if duration is not None and duration > _LONGEST:
                raise KeyProblemError(f"this is too long: give at most {format_duration(_LONGEST)}", key)
        return self


class Store(Section):
    """What is kept in `state_dir`."""

    keep: Duration = Field(default="30d", description="How long the journal keeps readings.")  # type: ignore[assignment]
    max_size: ByteSize = Field(
        default="2GiB",
        description="The journal's greatest size, such as 500MB. The oldest readings go first.",
    )  # type: ignore[assignment]
    checkpoint: Duration = Field(
        default="5m", description="How often the analysis is saved. A restart repeats what came since."
    )  # type: ignore[assignment]

    @field_validator("max_size", mode="wrap")
    @classmethod
    def _a_usable_size(cls, given: object, read: Callable[[object], int]) -> int:
        # pydantic alone would ignore what follows the first number, as in 1,5GB.
        if not re.fullmatch(r"(?i)\d{1,15}(\.\d+)? ?([kmgt]i?b)?", str(given)):
            raise ValueError(f"{given!r} is not a size: write a number and a unit, such as 500MB or 2GiB")
        if (size := read(given)) < 10**6:
            raise ValueError(f"{given} is too small: give at least 1MB")
        return size


class BoundOnAlpha(Section):
    """How far a linear model's states may lie along one of its directions."""

    direction: int = Field(ge=1, description="Counted from 1, the strongest.")
    lower: float | None = Field(default=None, allow_inf_nan=False, description="The least that α may be.")
    upper: float | None = Field(default=None, allow_inf_nan=False, description="The most that α may be.")

    @property
    def limits(self) -> tuple[float, float]:
        return -inf if self.lower is None else self.lower, inf if self.upper is None else self.upper

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.limits[0] >= self.limits[1] or self.limits == (-inf, inf):
            raise ValueError("give `lower`, `upper` or both, with `lower` the smaller")
        return self


class Linear(Section):
    """A linear model of the site."""

    matrix: ExistingFile = Field(description="The table that relates the meters to the states.")
    alpha_bounds: tuple[BoundOnAlpha, ...] = Field(
        default=(), description="Limits on the states along the table's directions (equation 3.9)."
    )

    @model_validator(mode="after")
    def _once_each(self) -> Self:
        if len({bound.direction for bound in self.alpha_bounds}) < len(self.alpha_bounds):
            raise ValueError("`alpha_bounds` gives a direction twice: keep one entry for each")
        return self


def _prior(name: str, meaning: str) -> Any:
    return Field(default=getattr(Priors(), name), ge=0, le=10_000, description=meaning)


class NetworkPriors(Section):
    """How far an EPANET model may be from the truth, as standard deviations. Any left out is learned."""

    demand: float | None = _prior("demand", "Of each node's demand, as a share of it.")
    common_demand: float | None = _prior("common_demand", "Of all demands together.")
    district_demand: float | None = _prior("district_demand", "Of a district's demands together.")
    roughness: float | None = _prior("roughness", "Of each pipe's carrying capacity, as a share of it.")
    common_roughness: float | None = _prior("common_roughness", "Of all pipes together.")
    reservoir_head: float | None = _prior("reservoir_head", "Of a reservoir's head, in m.")
    valve_setting: float | None = _prior("valve_setting", "Of a pressure valve's setting, in m.")
    pump_head: float | None = _prior("pump_head", "Of the head on a pump's curve, as a share of it.")
    meter_elevation: float | None = _prior("meter_elevation", "Of a pressure meter's height, in m.")
    memory_days: float = _prior(
        "memory_days", "How long rows count for in what is learned; 0 learns nothing."
    )


class Network(Section):
    """A model of the network, of either kind."""

    inp: ExistingFile | None = Field(default=None, description="An EPANET input file.")
    linear: Linear | None = Field(default=None, description="A linear model, in place of an EPANET one.")
    priors: NetworkPriors = Field(
        default_factory=NetworkPriors, description="How well an EPANET model is known."
    )
    nodes: tuple[str, ...] = Field(
        default=(), description="The nodes, or a linear model's states, that get gauges of their own."
    )
    valves: ExistingFile | None = Field(default=None, description="A table of the pipes that have a valve.")
    crs: Annotated[str, AfterValidator(check_crs)] | None = Field(
        default=None, description="The system of the model's coordinates, such as EPSG:27700."
    )
    min_pressure: float = Field(
        default=MIN_PRESSURE,
        ge=0,
        le=100,
        description="The least that customers should have, in m; 0 raises no event.",
    )

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.inp is None) == (self.linear is None):
            raise ValueError("a network has one model: give it either `inp` or `linear`")
        if self.linear and (self.valves or self.crs):
            raise ValueError("a linear model has no pipes and no coordinates: remove `valves` and `crs`")
        return self


class Config(Section):
    """A mainswatch site. Paths are relative to this file."""

    site: Name = Field(description="The site's name in topics and pages, such as north.")
    timezone: Timezone = Field(
        default="UTC", description="The zone of daily patterns, such as Europe/London."
    )
    state_dir: RelativePath = Field(
        default="state", description="The folder for what must survive a restart."
    )  # type: ignore[assignment]
    store: Store = Field(default_factory=Store, description="How much is kept there, and how often.")
    http: Http = Field(default_factory=Http, description="Where metrics and the status page are served.")
    analysis: Analysis = Field(default_factory=Analysis, description="The timing of the analysis.")
    meters: ExistingFile = Field(description="The meters table, such as meters.csv.")
    districts: ExistingFile | None = Field(
        default=None, description="A table of each district's properties, mains and night use."
    )
    holidays: Annotated[str, AfterValidator(check_holidays)] | None = Field(
        default=None,
        description="Whose public holidays count: IT, GB-SCT or none. By default, the zone's country.",
    )
    network: Network | None = Field(default=None, description="A model of the network, if there is one.")
    sources: tuple[Source, ...] = Field(default=(), description="Where live readings come from.")
    alerts: Alerts = Field(default_factory=Alerts, description="Where each change of an event is sent.")

    @field_validator("sources")
    @classmethod
    def _named_once(cls, sources: tuple[Source, ...]) -> tuple[Source, ...]:
        names: set[str] = set()
        for at, source in enumerate(sources):
            if source.name in names:
                raise KeyProblemError(f"another source is called {source.name!r}: rename one", at, "name")
            names.add(source.name)
        return sources

    @field_validator("alerts")
    @classmethod
    def _default_topic(cls, alerts: Alerts, info: ValidationInfo) -> Alerts:
        if alerts.mqtt is None or alerts.mqtt.topic:
            return alerts
        mqtt = alerts.mqtt.model_copy(update={"topic": f"mainswatch/{info.data.get('site')}"})
        return alerts.model_copy(update={"mqtt": mqtt})
