"""Opens a site's model of its network."""

from collections.abc import Sequence

from monitor.domain.errors import ConfigError, InputError
from monitor.domain.meters import Meter
from monitor.domain.settings import Settings
from monitor.domain.state import Estimator
from monitor.network import open_estimator, open_linear_estimator
from monitor.tables.names import suggest


def open_model(meters: Sequence[Meter], settings: Settings) -> Estimator | None:
    """Raises ConfigError for a model that cannot be read, or a meter or chosen node that it does not have."""
    if (model := settings.model) is None:
        return None
    opener = open_linear_estimator if model.linear else open_estimator
    try:
        estimator = opener(
            model.path,
            meters,
            settings.timezone,
            model.priors,
            meters_path=model.meters_path,
            false_events=settings.false_events / 2,
        )
    except InputError as error:
        raise ConfigError(error.problem, error.path, error.line) from error
    known = dict.fromkeys(estimator.layout.nodes or estimator.layout.states)
    for node in model.nodes:
        if node not in known:
            problem = f"{model.path.name} has no {'state' if model.linear else 'node'} {node!r}"
            raise ConfigError(f"{problem}: {suggest(node, known)}", *model.nodes_at)
    return estimator
