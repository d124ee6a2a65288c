"""A model and its meters, read and checked. This much is quick to import: it needs no numba and no scipy."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from monitor.domain.errors import InputError
from monitor.domain.meters import Meter
from monitor.network.epanet.controls import Controls
from monitor.network.epanet.hydraulics import Hydraulics
from monitor.network.epanet.model import Model, read_model
from monitor.network.epanet.toolkit import REFUSED, EpanetError, Project
from monitor.network.jacobian.derivatives import Physics
from monitor.network.metering import Metering


class Opened(NamedTuple):
    model: Model
    metering: Metering
    controls: Controls
    hydraulics: Hydraulics
    physics: Physics


def open_network(inp: Path, meters: Sequence[Meter], meters_path: Path | None = None) -> Opened:
    """Every mistake in a model, or in a meter's place in it, is raised here."""
    project = Project(inp)
    try:
        model = read_model(project)
        physics, controls = Physics(project, model), Controls(project, model)
        hydraulics = Hydraulics(project, model)
    except EpanetError as error:
        raise InputError(f"{REFUSED} {error}", inp) from error
    return Opened(model, Metering(model, meters, meters_path), controls, hydraulics, physics)
