"""When a suspect is reported, and in what words."""

import numpy as np

from monitor.domain.findings import Area, Finding, Kind, Report
from monitor.domain.times import HOUR, MINUTE
from monitor.domain.wording import amount, name_some
from monitor.network.epanet.model import Model
from monitor.network.leaks.candidate import Suspect, Verdict
from monitor.network.leaks.observations import Causes, Look

_PATIENCE = 2 * HOUR  # for the evidence to part a leak from a meter
_SOONEST, _LATEST = 15 * MINUTE, 6 * HOUR  # between revisions
_NODES = _PIPES = 5


def tell(suspect: Suspect, look: Look, causes: Causes, model: Model) -> list[Report]:
    time, verdict = look.time, suspect.verdict()
    age = time - suspect.found
    if suspect.told and (suspect.over or verdict is Verdict.OTHER):
        suspect.told, suspect.accepted = 0, 0.0
        return [Report(time, suspect.cause, None)]
    if suspect.absent or not (verdict is Verdict.LEAK or (verdict is Verdict.EITHER and age >= _PATIENCE)):
        return []
    if suspect.accepted and not suspect.reopen_if_grown(time):
        return []
    if suspect.told and time - suspect.told < min(max(age // 2, _SOONEST), _LATEST):
        return []
    finding = _describe(suspect, look, causes, model)
    gist, size = f"{finding.kind} {finding.elements[0]}", finding.size or 0.0
    if suspect.told and gist == suspect.told_as and abs(size - suspect.told_size) < suspect.told_size / 5:
        return []
    suspect.told, suspect.told_as, suspect.told_size = time, gist, size
    return [Report(time, suspect.cause, finding)]


def _describe(suspect: Suspect, look: Look, causes: Causes, model: Model) -> Finding:
    fits, alike = (suspect.fits() * (suspect.place[0] > 0))[: causes.nodes], suspect.alike()
    nodes = np.argsort(-fits, kind="stable")[: min(_NODES, np.count_nonzero(fits))]
    of_pipes = (fits[model.start] + fits[model.end]) / 2 * model.pipe
    pipes = np.argsort(-of_pipes, kind="stable")[: min(_PIPES, np.count_nonzero(of_pipes))]
    names = [*(model.nodes[node] for node in nodes), *(model.links[pipe] for pipe in pipes)]
    order = np.argsort(-np.r_[fits[nodes], of_pipes[pipes]], kind="stable")
    elements = tuple(names[at] for at in order)

    within = alike[alike < causes.nodes]
    touching = np.flatnonzero((np.isin(model.start, within) | np.isin(model.end, within)) & model.pipe)
    area = Area(
        tuple(model.nodes[node] for node in within),
        tuple(model.links[pipe] for pipe in touching[np.argsort(-of_pipes[touching], kind="stable")]),
    )

    sizes = suspect.place[0] / (suspect.place[1] + causes.restraint)
    size = float(1000 * abs(suspect.size * sizes[nodes[0]] / sizes[suspect.best]))
    leak = f"leak of about {amount(size, 'L/s')} near node {names[0]}"
    start = f"Start with {name_some(names[len(nodes) :][:3])}." if len(pipes) else "Start there."
    if (places := np.count_nonzero(alike < causes.nodes)) > 1:
        start = f"The meters cannot tell {places:,} nodes apart. {start}"
    rivals = [cause for cause in alike.tolist() if cause >= causes.nodes]
    others = [
        f"{'an error in' if causes.is_meter(cause) else 'a change at'} {causes.labels[cause]}"
        for cause in rivals
    ]
    if suspect.verdict() is Verdict.LEAK:
        moved = np.abs(look.signatures.rows[nodes[0]]) / look.sigma * ~np.isnan(look.residual)
        seen_by = np.argsort(-moved, kind="stable")[: min(3, np.count_nonzero(moved))]
        tags = tuple(causes.labels[causes.meters.start + gauge] for gauge in seen_by)
        summary = f"A {leak}, unless water is being drawn there that the model lacks. {start}"
        summary += f" It could also be {' or '.join(others[:3])}." if others else ""
        return Finding(Kind.LEAK, suspect.onset, summary, tags, elements, size, "L/s", area=area)
    summary = (
        f"A {leak} cannot be told apart from {' or '.join(others[:3]) or 'less demand elsewhere'}. "
        f"Check that first, then look for the leak. {start}"
    )
    tags = tuple(causes.labels[cause] for cause in rivals if causes.is_meter(cause))
    return Finding(Kind.INCONSISTENT, suspect.onset, summary, tags, elements, size, "L/s")
