"""Opens a site's model of its network, or only checks it."""

from collections.abc import Sequence

from monitor.config.crs import lies_within
from monitor.config.meters import as_config_errors
from monitor.domain.arrays import Floats
from monitor.domain.errors import ConfigError
from monitor.domain.meters import Meter
from monitor.domain.settings import Model, Settings
from monitor.domain.state import Estimator
from monitor.network import open_estimator, open_linear_estimator
from monitor.tables.names import suggest


def open_model(meters: Sequence[Meter], settings: Settings) -> Estimator | None:
    """Raises ConfigError for a model that cannot be read, or a meter or chosen node that it does not have."""
    if (model := settings.model) is None:
        return None
    false_events = settings.ceiling(sum(bool(meter.element) for meter in meters)) / 2
    with as_config_errors():
        if model.linear:
            estimator = open_linear_estimator(
                model.path,
                meters,
                meters_path=model.meters_path,
                alpha_bounds=model.alpha_bounds,
                false_events=false_events,
            )
        else:
            estimator = open_estimator(
                model.path,
                meters,
                settings.timezone,
                model.priors,
                meters_path=model.meters_path,
                false_events=false_events,
                valves=model.valves,
                crs=model.crs,
            )
            _check_crs(model, estimator.layout.coordinates)
    _check_chosen(model, estimator.layout.nodes or estimator.layout.states)
    return estimator


def check_model(meters: Sequence[Meter], settings: Settings) -> None:
    """Raises what `open_model` would, but loads neither numba nor scipy, and keeps nothing."""
    if (model := settings.model) is None:
        return
    with as_config_errors():
        if model.linear:
            from monitor.network.linear.matrix import read_matrix

            names = read_matrix(model.path, meters, model.meters_path).states
        else:
            from monitor.network.opening import open_network
            from monitor.network.valves import find_valves

            opened = open_network(model.path, meters, model.meters_path).model
            find_valves(opened, model.valves)
            _check_crs(model, opened.coordinates)
            names = opened.nodes
    _check_chosen(model, names)


def _check_crs(model: Model, coordinates: Floats) -> None:
    if model.crs and not lies_within(coordinates, model.crs):
        problem = f"it lies far outside the area of {model.crs[:80]}: correct `network.crs`, or remove it"
        raise ConfigError(problem, model.path)


def _check_chosen(model: Model, names: Sequence[str]) -> None:
    known = dict.fromkeys(names)
    for node in model.nodes:
        if node not in known:
            problem = f"{model.path.name} has no {'state' if model.linear else 'node'} {node!r}"
            raise ConfigError(f"{problem}: {suggest(node, known)}", *model.nodes_at)
