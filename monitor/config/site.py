"""A config and its meters table, checked against each other."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from monitor.config.connections import Source
from monitor.config.districts import read_districts
from monitor.config.document import Document
from monitor.config.meters import as_config_errors, read_meters_with_notes
from monitor.config.reading import read_with_lines
from monitor.config.schema import Config
from monitor.config.zones import holidays_for
from monitor.domain.errors import ConfigError
from monitor.domain.meters import Meter, Reporting
from monitor.domain.settings import AlphaBound, Model, Settings
from monitor.domain.state import Priors
from monitor.tables.names import suggest


@dataclass(frozen=True, slots=True)
class Site:
    path: Path
    config: Config
    meters: tuple[Meter, ...]
    settings: Settings
    notes: tuple[str, ...] = ()  # what was skipped or assumed


def load_config(path: Path, live: bool = True) -> Site:
    """Read a site, or raise ConfigError. Unless it is to run `live`, it needs no sources or addresses."""
    path = Path(path)
    config, document = read_with_lines(path)
    meters, notes = read_meters_with_notes(config.meters)
    sources = {source.name: source for source in config.sources}
    meters = tuple(_with_defaults(meter, sources) for meter in meters)
    if live:
        if not sources:
            raise document.error(
                "there is nothing to read: add an `opcua`, `mqtt` or `folder` source under `sources`",
                "sources",
            )
        _check_addresses(meters, sources, config.meters)
        used = {meter.source for meter in meters}
        notes += tuple(f"no meter reads from the source {name!r}" for name in sources if name not in used)
        notes += tuple(
            f"the source {name!r} will be down, as {source.folder.path} is missing or cannot be read"
            for name, source in sources.items()
            if source.folder and not os.access(source.folder.path, os.R_OK | os.X_OK)
        )

    with as_config_errors():
        districts, more = read_districts(config.districts) if config.districts else ((), ())
    analysis, notes = config.analysis, notes + more
    settings = Settings(
        step=analysis.step,
        learn=analysis.learn,
        window=analysis.window,
        lateness=analysis.lateness,
        clock=analysis.clock,
        false_events=analysis.false_events,
        timezone=config.timezone,
        model=_model(config, document),
        districts=districts,
        holidays=holidays_for(config.holidays, config.timezone),
    )
    return Site(path, config, meters, settings, notes)


def _model(config: Config, document: Document) -> Model | None:
    if (network := config.network) is None:
        return None
    path = network.linear.matrix if network.linear else network.inp
    assert path is not None
    priors, nodes = Priors(**network.priors.model_dump()), tuple(dict.fromkeys(network.nodes))
    at = document.error("", "network", "nodes")
    given = network.linear.alpha_bounds if network.linear else ()
    bounds = tuple(AlphaBound(each.direction, *each.limits) for each in given)
    return Model(
        path,
        network.linear is not None,
        priors,
        nodes,
        config.meters,
        (at.path, at.line),
        bounds,
        network.valves,
        network.crs or "",
        network.min_pressure,
    )


def _check_addresses(meters: tuple[Meter, ...], sources: Mapping[str, Source], path: Path) -> None:
    taken: dict[tuple[str, str], Meter] = {}
    for meter in meters:
        try:
            _check_address(meter, sources)
        except ValueError as error:
            raise ConfigError(f"{meter.tag}: {error}", path, meter.line) from error
        # Two meters on one address would always agree, and so vouch for each other.
        first = taken.setdefault((meter.source, meter.address), meter)
        if first is not meter:
            problem = f"{meter.tag} has the address of {first.tag} on line {first.line}: give each its own"
            raise ConfigError(problem, path, meter.line)


def _check_address(meter: Meter, sources: Mapping[str, Source]) -> None:
    if meter.source not in sources:
        problem = f"unknown source {meter.source!r}" if meter.source else "the `source` column is empty"
        raise ValueError(f"{problem}: {suggest(meter.source, sources)}")
    if not meter.address:
        raise ValueError("the `address` column is empty: give the meter's node id or topic")
    sources[meter.source].link.check_address(meter.address)


def _with_defaults(meter: Meter, sources: Mapping[str, Source]) -> Meter:
    """OPC UA and Sparkplug send only changes, and files name a meter by its tag."""
    source = sources.get(meter.source)
    if source and source.folder and not meter.address:
        return replace(meter, address=meter.tag)
    if meter.reporting is Reporting.AUTO and source and source.link.by_exception:
        return replace(meter, reporting=Reporting.ON_CHANGE)
    return meter
