"""The corrections that a fit supports, in the user's terms."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtr

from monitor.domain.arrays import Bools, Floats
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.wording import name_some
from monitor.network.calibration.defects import Support
from monitor.network.calibration.known import CHOKED, LEAKING, SHUT, Defect
from monitor.network.calibration.posterior import Posterior
from monitor.network.epanet.model import PRESSURE_VALVES, Link
from monitor.network.estimation.parity import Z95
from monitor.network.estimation.unknowns import THROTTLE
from monitor.network.plant import Plant

_SURE = 2.5  # standard deviations from the model
_SUREST = 0.99  # more would be shown as certainty, which only a statement has
_LEAST_HEAD, _LEAST_SHARE = 0.1, 0.02  # in m, and of a factor: less is not worth an edit
_FLOW_METER = 0.02  # the lasting error of one, which nothing else would show
_RANGE = 1.0  # m: a setting that moves by more is said to
_FURTHEST_SOURCE = 10.0  # m, for one with no meter: more is standing in for some other fault
_GROSS = 3.0  # times what a calibrated model may be out


class Corrections:
    def __init__(self, posterior: Posterior, supports: Mapping[Defect, Support], datum: Floats) -> None:
        self._posterior, self._problem = posterior, posterior.joint.linear.problem
        self._plant, self._model = self._problem.plant, self._problem.plant.model
        self.gross = bool(supports)  # more than a calibrated model would need
        found = (
            *self._defects(supports),
            *self._settings(),
            *self._throttles(),
            *self._sources(),
            *self._pumps(),
            *self._demands(),
            self._roughness(),
            *self._heights(datum),
        )
        listed = tuple(each for each in found if each)
        # The rest were fitted around such a head, so they are no more to be trusted than it is.
        self.all = tuple(_doubted(each) for each in listed if is_implausible(each, self._plant)) or listed

    def _defects(self, supports: Mapping[Defect, Support]) -> Iterator[Correction]:
        model, posterior, joint = self._model, self._posterior, self._posterior.joint
        for defect, flow in joint.errors.defects.items():
            support = supports[defect]
            names = tuple(
                (model.nodes if defect.kind == LEAKING else model.links)[at] for at in support.elements
            )
            which = names[0] + (
                f" (or {name_some(names[1:], 4)}, which the meters cannot tell from it)" * bool(names[1:])
            )
            sure = min(float(expit(support.margin / 2)), _SUREST)
            if defect.kind == LEAKING:
                flow, margin = (
                    1000 * flow,
                    1000 * Z95 * _rms(posterior.leak_errors[joint.linear.leaks.index(defect)]),
                )
                said = f"A steady {flow:.3g} L/s leaves near {which}: a leak, or a use that the model lacks."
                yield Correction(
                    Corrected.LEAK,
                    names,
                    0.0,
                    flow,
                    max(flow - margin, 0.0),
                    flow + margin,
                    "L/s",
                    sure,
                    said,
                )
            elif defect.kind == CHOKED:
                at, sigma = len(model.nodes) + defect.element, self._plant.unknowns.link_sigma[defect.element]
                now, *bounds = np.exp(
                    sigma * _bounded(posterior.mean[at], _rms(posterior.errors[at]))
                ).tolist()
                said = f"{which} loses more head than the model says: look for a valve that is partly shut."
                yield Correction(
                    Corrected.ROUGHNESS, names[:1], 1.0, now, bounds[0], bounds[1], "", sure, said
                )
            else:
                now, words = (0.0, ("shut", "open")) if defect.kind == SHUT else (1.0, ("open", "shut"))
                said = "{} is {}, though the model has it {}.".format(which, *words)
                yield Correction(Corrected.STATUS, names, 1 - now, now, now, now, "", sure, said)

    def _settings(self) -> Iterator[Correction | None]:
        model, posterior, nodes = self._model, self._posterior, len(self._model.nodes)
        drawn, sigma = self._plant.controls.initial().setting, self._plant.unknowns.link_sigma
        valves = model.are(*PRESSURE_VALVES, Link.FCV) & ~self._problem.beliefs.followed[nodes:][: len(drawn)]
        valves &= ~np.any([each.state["throttled"] for each in self._problem.snapshots], axis=0)
        for link in np.flatnonzero(valves & posterior.felt[nodes:][: len(drawn)]).tolist():
            at, name = nodes + link, model.links[link]
            change, error = sigma[link] * posterior.mean[at], sigma[link] * _rms(posterior.errors[at])
            if model.link_kind[link] == Link.FCV:
                said = "{name} passes {now:.3g} L/s, where the model has {was:.3g}."
                yield self._factor(
                    Corrected.SETTING, (name,), change, error, sigma[link], said, 1000 * drawn[link], "L/s"
                )
                continue
            said = "{name} holds {now:.1f} m, where the model has {was:.1f}."
            if np.ptp(held := self._over_snapshots(at) * sigma[link] + drawn[link]) > _RANGE:
                said += (
                    f" That is a mean: it moves from {held.min():.1f} to {held.max():.1f} m through the day."
                )
            yield self._shift(Corrected.SETTING, name, drawn[link], change, error, sigma[link], said)

    def _throttles(self) -> Iterator[Correction]:
        """The one loss coefficient that would pass a followed TCV's mean flow at its mean drop."""
        model, problem, trials = self._model, self._problem, self._posterior.joint.trials
        drawn, shares = self._plant.controls.initial().setting, problem.rows / problem.rows.sum()
        throttled = np.all([each.state["throttled"] for each in problem.snapshots], axis=0)
        for link in np.flatnonzero(throttled & model.are(Link.TCV)).tolist():
            solutions, at = [trial.solution for trial in trials], len(model.nodes) + link
            losses = np.array([each.inputs.throttles[link] for each in solutions])
            drops = np.nan_to_num(
                [abs(each.head[model.start[link]] - each.head[model.end[link]]) for each in solutions]
            )
            if shares @ drops < _LEAST_HEAD:
                continue
            loss = (shares @ np.sqrt(drops) / (shares @ np.sqrt(drops / losses))) ** 2
            was, error = max(drawn[link], 1e-6), THROTTLE * _rms(self._posterior.errors[at])
            said = "{name} is throttled: its loss coefficient is {now:,.0f}, where the model has {was:.3g}."
            if losses.max() > 4 * losses.min():
                said += f" That is a mean: it moves from {losses.min():,.0f} to {losses.max():,.0f}."
            name = (model.links[link],)
            if found := self._factor(Corrected.SETTING, name, np.log(loss / was), error, THROTTLE, said, was):
                yield replace(found, was=float(drawn[link]))

    def _sources(self) -> Iterator[Correction | None]:
        model, posterior, snapshots = self._model, self._posterior, self._problem.snapshots
        for node in np.flatnonzero(
            ~model.junction & ~model.tank & posterior.felt[: len(model.nodes)]
        ).tolist():
            shares = posterior.shares[:, node]
            drawn, sigma = (
                shares @ [each.means[name][node] for each in snapshots]
                for name in ("nominal_head", "node_sigma")
            )
            head = shares @ [trial.solution.inputs.head[node] for trial in posterior.joint.trials]
            said = "The head at {name} averages {now:.1f} m, where the model has {was:.1f}."
            error, usual = sigma * _rms(posterior.errors[node]), self._plant.unknowns.priors.reservoir_head
            # A meter already tells the estimate of this, so it is no cause for an event.
            usual = np.inf if self._plant.reach[node] else usual
            yield self._shift(
                Corrected.SOURCE_HEAD, model.nodes[node], drawn, head - drawn, error, usual, said
            )

    def _pumps(self) -> Iterator[Correction | None]:
        model, posterior = self._model, self._posterior
        for link in np.flatnonzero(model.are(Link.PUMP)).tolist():
            at, sigma = (
                len(model.nodes) + link,
                2 * self._plant.unknowns.link_sigma[link],
            )  # head goes as speed²
            if not self._problem.beliefs.followed[at]:
                change, error = sigma * posterior.mean[at], sigma * _rms(posterior.errors[at])
                said = "{name} gives {now:.0%} of the head on its curve."
                yield self._factor(Corrected.PUMP, (model.links[link],), change, error, sigma, said)

    def _demands(self) -> Iterator[Correction | None]:
        """Of the whole model, and then of each district beyond that."""
        unknowns, posterior, problem = self._plant.unknowns, self._posterior, self._problem
        demand, sigma = (
            problem.rows @ [each.means[name] for each in problem.snapshots]
            for name in ("demand", "node_sigma")
        )
        counted = (demand > 0) & ~problem.is_free[:, unknowns.nodes].any(axis=0)
        values = np.column_stack([posterior.mean, posterior.errors])

        def change(nodes: Bools) -> Floats:
            """Its mean, and then its errors."""
            shared = (demand * unknowns.district_sigma)[nodes] @ values[unknowns.district[nodes]]
            own = sigma[nodes] @ values[unknowns.nodes][nodes]
            common = unknowns.priors.common_demand * values[unknowns.common_demand]
            found: Floats = common + (shared + own) / demand[nodes].sum()
            return found

        def correction(nodes: tuple[str, ...], found: Floats, said: str) -> Correction | None:
            factor = max(1 + found[0], 0.05)
            error, usual = np.hypot(_rms(found[1:]) / factor, _FLOW_METER), unknowns.priors.common_demand
            return self._factor(Corrected.DEMAND, nodes, np.log(factor), error, usual, said)

        if not counted.any():
            return
        whole = change(counted)
        yield (overall := correction((), whole, "Demand is {now:.0%} of the model's."))
        for district, name in enumerate(unknowns.district_names, unknowns.common_roughness + 1):
            nodes = counted & (unknowns.district == district)
            if nodes.any() and (nodes != counted).any():
                own = change(nodes)
                own = (
                    np.r_[(1 + own[0]) / overall.now - 1, (own - whole)[1:] / overall.now] if overall else own
                )
                said = f"In the district of {_plain(name)}, demand is {{now:.0%}} of the model's"
                said += ", once that is corrected as a whole." if overall else "."
                yield correction(tuple(self._model.nodes[at] for at in np.flatnonzero(nodes)), own, said)

    def _roughness(self) -> Correction | None:
        unknowns, posterior = self._plant.unknowns, self._posterior
        at, sigma = unknowns.common_roughness, unknowns.shared_roughness.max(initial=0.0)
        said = "The pipes' roughness coefficients are {now:.0%} of the model's."
        return self._factor(
            Corrected.ROUGHNESS,
            (),
            sigma * posterior.mean[at],
            sigma * _rms(posterior.errors[at]),
            sigma,
            said,
        )

    def _heights(self, datum: Floats) -> Iterator[Correction | None]:
        metering, posterior = self._plant.metering, self._posterior
        for at in np.flatnonzero(metering.of_pressure & posterior.read).tolist():
            gauge, error = metering.gauges[at], _rms(posterior.offset_errors[at])
            said = f"{_plain(gauge.tag)} reads as if it were at {{now:.2f}} m" + (
                "." if metering.unplaced[at] else ", not {was:.2f}."
            )
            usual = (
                np.inf
                if metering.unplaced[at]
                else max(self._plant.unknowns.priors.meter_elevation, _LEAST_HEAD)
            )
            change = -posterior.offset[at] - datum[at]
            yield self._shift(
                Corrected.ELEVATION, gauge.element, metering.datum[at], change, error, usual, said, gauge.tag
            )

    def _over_snapshots(self, unknown: int) -> Floats:
        errors = self._posterior.joint.errors
        values: Floats = (
            errors.lasting[unknown] + errors.passing[self._posterior.shares[:, unknown] > 0, unknown]
        )
        return values

    def _shift(
        self,
        kind: Corrected,
        name: str,
        was: float,
        change: float,
        error: float,
        usual: float,
        said: str,
        tag: str = "",
    ) -> Correction | None:
        if abs(change) < _LEAST_HEAD or not (sure := self._weigh(change, error, usual)):
            return None
        now, lower, upper = (was + _bounded(change, error)).tolist()
        return Correction(
            kind,
            (name,),
            float(was),
            now,
            lower,
            upper,
            "m",
            sure,
            said.format(name=name, was=was, now=now),
            tag,
        )

    def _factor(
        self,
        kind: Corrected,
        names: tuple[str, ...],
        change: float,
        error: float,
        usual: float,
        said: str,
        was: float = 1.0,
        unit: str = "",
    ) -> Correction | None:
        """`change` is its logarithm."""
        if abs(change) < _LEAST_SHARE or not (sure := self._weigh(change, error, usual)):
            return None
        now, lower, upper = (was * np.exp(_bounded(change, error))).tolist()
        return Correction(
            kind,
            names,
            float(was),
            now,
            lower,
            upper,
            unit,
            sure,
            said.format(name="".join(names[:1]), was=was, now=now),
        )

    def _weigh(self, change: float, error: float, usual: float) -> float:
        """The confidence in a change, or 0 if the readings do not support it."""
        if not abs(change) > _SURE * error:
            return 0.0
        self.gross |= abs(change) - Z95 * error > _GROSS * usual
        return min(float(ndtr(abs(change) / max(error, 1e-12))), _SUREST)


def is_implausible(correction: Correction, plant: Plant) -> bool:
    return (
        correction.kind is Corrected.SOURCE_HEAD
        and abs(correction.now - correction.was) > _FURTHEST_SOURCE
        and not plant.reach[plant.model.nodes.index(correction.elements[0])]
    )


def _doubted(source: Correction) -> Correction:
    said = (
        f"The readings need a head of {source.now:.0f} m at {source.elements[0]}, where the model has "
        f"{source.was:.0f}, which is too far to believe. Check the pumps and valves that it feeds, what is "
        "stated of them, and its head and datum in the model."
    )
    return replace(source, confidence=0.5, summary=said)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _bounded(value: float, error: float) -> Floats:
    return np.array([value, value - Z95 * error, value + Z95 * error])


def _plain(name: str) -> str:
    """Safe within a template."""
    return name.replace("{", "{{").replace("}", "}}")
