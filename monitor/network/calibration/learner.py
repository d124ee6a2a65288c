"""The slow learner: it gathers rows, fits them together now and then, and tells each row what it has found.

The daemon and `calibrate` both run it. It goes on whether or not the model fits.
"""

import json
import zlib
from dataclasses import asdict

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.saved import Saved, carry_fields, copy_fields, moved, nest, part, places
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.network.calibration.agreement import unexplained
from monitor.network.calibration.corrections import Corrections
from monitor.network.calibration.defects import Support, feeds, search
from monitor.network.calibration.joint import Joint, disrepairs, fit_jointly
from monitor.network.calibration.known import Defect, Known, Reference
from monitor.network.calibration.linear import MISPLACED
from monitor.network.calibration.posterior import Posterior
from monitor.network.calibration.priors import Beliefs
from monitor.network.calibration.problem import Problem
from monitor.network.calibration.scatter import Scatter
from monitor.network.calibration.snapshots import DEAD, Snapshot, Snapshots
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit
from monitor.network.estimation.parity import GROSS
from monitor.network.estimation.situation import Situation
from monitor.network.plant import Plant

ENOUGH = 20 * HOUR  # for corrections: they need a night and a peak
SETTLED = 2 * ENOUGH
_FAR_OUT = 16.0  # the χ² by which the first row must fit an uncalibrated model better
_SHORTEST_ROW, _LONGEST_ROW = 30 * MINUTE, 4 * HOUR  # that a row stands for: closer ones repeat each other
_USUAL_WAIT, _PATIENCE = 2 * DAY, 6 * HOUR
_YOUTH, _LEAST_DOUBT = 4 * HOUR, 0.02
_DEVICE_SCATTER = 0.1  # of a calibrated model's variance
_MISMODELLED, _SOUND = 60.0, 3  # m that a shut valve may put a logger out by; rows that show one to be sound
_KEPT_SAMPLES = 32


class Learner:
    def __init__(self, plant: Plant, known: Known) -> None:
        self._plant, self.known, self._beliefs = plant, known, Beliefs(plant)
        self._snapshots, self._scatter = Snapshots(plant), Scatter(plant, self._beliefs)
        self._memory = plant.unknowns.given.memory_days * DAY
        self.age = self._due = self._fits = 0  # the time that its rows stand for, and when it next fits them
        self._latest, self._patience = 0, _PATIENCE  # the last row's time; for rows that fit ill
        self._supports: dict[Defect, Support] = {}
        self.corrections: tuple[Correction, ...] = ()
        self.gross = False  # the model has been found to need more than a calibrated one would
        self.reference: Reference | None = Reference.as_drawn(known)  # None while one is being learned
        self.expect(self._beliefs.expected)

    @property
    def is_new(self) -> bool:
        return bool(self._memory and len(self.known.offset)) and not self._snapshots.kept and not self._due

    @property
    def tolerates_misfit(self) -> bool:
        """A model that is known to be well out fits ill now and then, which is news only if it lasts."""
        return self.gross and self._patience > HOUR

    def expect(self, disrepair: float) -> None:
        """Give the rows the spreads of a model in this state, with nothing learned."""
        beliefs, kinds = self._beliefs, self._beliefs.scales(disrepair)
        self._spread(
            beliefs.variance * kinds[beliefs.kind], beliefs.offset_variance * kinds[beliefs.offset_kind]
        )

    def begin(self, now: Situation, fit: Fit) -> None:
        """Take the errors' sizes from the first row, before it is fitted in earnest."""
        if joint := self._fit([Snapshot.of(self._plant, now, fit, self._believable(now, fit), 0)]):
            lasting, _, offsets = joint.linear.variances(joint.scales)
            self._spread(lasting, offsets)
            if -np.diff(disrepairs(joint.linear)).cumsum().min() > _FAR_OUT or feeds(joint):
                self.reference = None
        else:
            self.expect(self._beliefs.expected)

    def add(self, now: Situation, fit: Fit, misfit: bool, as_read: Floats) -> None:
        """`as_read` has the readings that the judge kept from the fit, too."""
        first, since = not self._snapshots.kept, abs(now.time - self._latest)
        if not self._memory or (since < _SHORTEST_ROW and not first):
            return
        # A logger that never fitted, but is not far out, may have been blamed for a fault of the model's.
        near = self._plant.metering.of_head & (np.abs(as_read - now.offset - fit.trial.predicted) < MISPLACED)
        near &= self._scatter.sound < _SOUND
        if np.isnan(readings := np.where(near, as_read - now.datum, self._believable(now, fit))).all():
            return
        step, self._latest = 0 if first else min(since, _LONGEST_ROW), now.time
        # A row that suddenly fits ill is left to the judge, for a while.
        self._patience = min(self._patience + step // 8, _PATIENCE)
        if self.reference and (misfit or fit.screening.aside.any()) and 0 < step <= self._patience:
            self._patience -= step
        else:
            block = self._snapshots.block(now.seconds + self._plant.model.clock_start)
            row = Snapshot.of(self._plant, now, fit, readings, block)
            self._snapshots.add(row, fit.trial.solution.inputs, np.exp(-step / self._memory))
            self._scatter.add(fit, now.evidence, now.stated, now.time)
            if misfit:
                self._due = min(self._due, self.age + _USUAL_WAIT)
        self.age += step
        if self.age >= self._due:
            self.refit()

    def refit(self) -> None:
        age = self.age
        self._due = age + int(np.clip(age, 4 * HOUR, _USUAL_WAIT))
        self._due = ENOUGH if age < ENOUGH < 1.5 * self._due else self._due
        self._scatter.update()
        if not (joint := self._fit(self._snapshots.kept)):
            self.reference = self.reference or (Reference.as_drawn(self.known) if age >= SETTLED else None)
            return
        self._fits += 1
        joint, found = search(joint, self._fits if age > 3 * ENOUGH else None)
        self._supports = {defect: (self._supports | found)[defect] for defect in joint.errors.defects}
        posterior, same = Posterior(joint), joint.errors.defects.keys() == self.known.defects.keys()
        self._adopt(posterior)
        if same:  # the means now change slowly, and a row that fits ill brings the next fit forward
            self._due = max(self._due, age + int(min(age / 2, self._memory)))
        if self.reference is None and age >= SETTLED:
            known, swings = self.known, tuple(self._scatter.demands.clip(1.0).tolist())
            drift = self._scatter.persistence * np.maximum(known.noise, 1.0) + self._swing_left(joint)
            self.reference = Reference(known.mean.copy(), known.offset.copy(), drift, swings, known.defects)
        if age >= ENOUGH:
            listed = Corrections(posterior, self._supports, self.known.datum)
            self.corrections, self.gross = listed.all, listed.gross or (self.gross and bool(listed.all))

    def excuses(self, now: Situation, fit: Fit) -> Bools:
        """A gauge that is set aside is less likely wrong than a model that is new, or never fitted it."""
        believable = np.isfinite(self._believable(now, fit))
        if not self.reference:
            return np.ones_like(believable)
        return believable & bool(self._memory and self.age <= ENOUGH) | (self.reference.drift > GROSS**2)

    def _swing_left(self, joint: Joint) -> Floats:
        """How much each gauge's misfit varies through the day, as a multiple of its stated variance.

        A meter that is wrong from the start is mostly so by one amount, so this much is the model's doing.
        """
        linear = joint.linear
        left, count = linear.left(joint.trials), linear.by_gauge(np.ones(len(linear.gauge))).clip(1)
        variance = linear.by_gauge((left - (linear.by_gauge(left) / count)[linear.gauge]) ** 2) / count
        swing: Floats = variance / np.mean([each.means["noise"] for each in self._snapshots.kept], axis=0)
        return np.nan_to_num(swing)

    def _believable(self, now: Situation, fit: Fit) -> Floats:
        """The readings to learn from. One that was set aside counts if a wrong model could explain it."""
        aside, predicted = fit.screening.aside, fit.trial.predicted
        doubtful = (self._scatter.sound < _SOUND) | (aside.sum() > 1) | fit.screening.unexplained
        heads, shares = np.where(doubtful, _MISMODELLED, MISPLACED), np.where(doubtful, 1.5, 0.5)
        most = np.where(self._plant.metering.of_head, heads, shares * np.abs(predicted))
        wild = aside & (np.abs(now.evidence.readings - predicted) > most + GROSS * now.stated)
        metering = self._plant.metering
        wild |= aside & metering.of_pressure & ~metering.unplaced & (now.readings - metering.datum < DEAD)
        return np.where(wild, np.nan, now.readings - now.datum)

    def _fit(self, snapshots: list[Snapshot]) -> Joint | None:
        if not any(np.isfinite(each.readings).any() for each in snapshots):
            return None
        problem = Problem(self._plant, self._beliefs, snapshots, self._scatter.noise)
        try:
            return fit_jointly(problem, problem.begin(self.known.mean, self.known.defects))
        except (EpanetError, np.linalg.LinAlgError):
            return None

    def _adopt(self, posterior: Posterior) -> None:
        """A row still allows for a share of each lasting error. Samples carry the rest into its bounds."""
        known, beliefs = self.known, self._beliefs
        known.mean[:], known.defects = posterior.mean * ~beliefs.followed, posterior.joint.errors.defects
        known.offset[:], known.noise[:] = posterior.offset, self._scatter.noise
        known.head_variance = self._unexplained(posterior)
        doubt = max(_YOUTH / (_YOUTH + self.age), _LEAST_DOUBT)
        lasting = np.where(beliefs.of_device, (posterior.errors**2).mean(axis=1), posterior.variance)
        lasting *= np.where(beliefs.of_device & ~posterior.felt, 1.0, doubt)
        offsets = (posterior.offset_errors**2).mean(axis=1) * doubt
        self._spread(
            lasting + beliefs.of_device * (posterior.swing + _DEVICE_SCATTER),
            np.where(posterior.read, offsets, posterior.offset_variance + known.head_variance),
        )
        share = np.sqrt(1 - doubt)
        known.errors = (
            share * posterior.errors[:, :_KEPT_SAMPLES] * (~beliefs.of_device | posterior.felt)[:, None]
        )
        known.offset_errors = share * posterior.offset_errors[:, :_KEPT_SAMPLES]

    def _unexplained(self, posterior: Posterior) -> float:
        """Heads are no surer than the loggers agree."""
        metering = self._plant.metering
        loggers = metering.of_head & ~metering.of_source & posterior.read
        stated = np.mean([each.means["noise"] for each in self._snapshots.kept], axis=0)
        return unexplained(posterior.joint, loggers, stated * np.maximum(self._scatter.noise - 1, 0))

    def _spread(self, lasting: Floats, offsets: Floats) -> None:
        variance = np.where(self._beliefs.followed, 1.0, lasting + self._scatter.variance)
        self.known.spread, self.known.offset_variance = np.sqrt(variance.clip(1e-6)), offsets

    def save(self) -> Saved:
        known, facts = (
            self.known,
            {
                "model": self._fingerprint(),
                "age": self.age,
                "due": self._due,
                "fits": self._fits,
                "lagged": self._scatter.lagged.tolist(),
                "latest": self._latest,
                "patience": self._patience,
                "head_variance": self.known.head_variance,
                "gross": bool(self.gross),
                "snapshots": len(self._snapshots.kept),
                "corrections": [asdict(each) for each in self.corrections],
                "reference": self.reference
                and {"swings": self.reference.swings, "defects": _listed(self.reference.defects)},
                "defects": [
                    {"kind": defect.kind, "element": defect.element, "flow": flow}
                    | asdict(self._supports[defect])
                    for defect, flow in self.known.defects.items()
                ],
            },
        )
        saved = {
            "facts": np.array(json.dumps(facts)),
            "gauges": np.array(self._plant.metering.keys, dtype=str),
            "districts": np.array(self._plant.unknowns.district_names, dtype=str),
            "spread": known.spread.copy(),
            "errors": known.errors.T.copy(),
            "offset_errors": known.offset_errors.T.copy(),
        }
        saved |= copy_fields({**self._gauge_fields(), **self._scatter.demand_fields})
        if reference := self.reference:
            saved |= copy_fields(
                {
                    "reference.mean": reference.mean,
                    "reference.offset": reference.offset,
                    "reference.drift": reference.drift,
                }
            )
        for at, snapshot in enumerate(self._snapshots.kept):
            saved |= nest(f"snapshot{at}", snapshot.save())
        return saved

    def restore(self, saved: Saved) -> bool:
        """Into a fresh learner, whose `known` has its means back. False if the model is not the same."""
        known, unknowns = self.known, self._plant.unknowns
        if not saved:  # an earlier release kept the means alone, which serve until there is a day of rows
            self._due = ENOUGH * bool(known.mean.any())
            return False
        facts = json.loads(str(saved["facts"]))
        if facts["model"] != self._fingerprint():
            known.mean[:], known.offset[:] = 0.0, 0.0
            return False
        self.age, self._due, self._fits, self.gross = (
            facts[name] for name in ("age", "due", "fits", "gross")
        )
        self._latest, self._patience = facts["latest"], facts["patience"]
        self._scatter.lagged[:] = facts["lagged"]
        gauges = places(self._plant.metering.keys, saved["gauges"].tolist())
        districts, first = (
            places(unknowns.district_names, saved["districts"].tolist()),
            unknowns.common_roughness + 1,
        )
        was_at = np.r_[np.arange(first), np.where(districts < 0, -1, first + districts)]
        known.spread = moved(saved["spread"], was_at, 1.0)
        known.errors, known.offset_errors = (
            moved(saved["errors"], was_at, 0.0).T,
            moved(saved["offset_errors"], gauges, 0.0).T,
        )
        carry_fields(self._gauge_fields(), saved, gauges)
        carry_fields(self._scatter.demand_fields, saved, np.arange(len(self._scatter.demands)))
        known.noise[:], known.head_variance = self._scatter.noise, facts["head_variance"]
        self._snapshots.kept = [
            Snapshot.restore(part(saved, f"snapshot{at}"), gauges) for at in range(facts["snapshots"])
        ]
        for each in facts["defects"]:
            known.defects[defect := Defect(each["kind"], each["element"])] = each["flow"]
            self._supports[defect] = Support(tuple(each["elements"]), each["margin"])
        self.reference = facts["reference"] and Reference(
            moved(saved["reference.mean"], was_at, 0.0),
            moved(saved["reference.offset"], gauges, 0.0),
            moved(saved["reference.drift"], gauges, 0.0),
            tuple(facts["reference"]["swings"]),
            {Defect(each["kind"], each["element"]): each["flow"] for each in facts["reference"]["defects"]},
        )
        tags = {
            "",
            *(gauge.tag for gauge, at in zip(self._plant.metering.gauges, gauges, strict=True) if at >= 0),
        }
        self.corrections = tuple(
            Correction(**each | {"kind": Corrected(each["kind"]), "elements": tuple(each["elements"])})
            for each in facts["corrections"]
            if each["tag"] in tags
        )
        return True

    def _gauge_fields(self) -> dict[str, Floats]:
        return {
            "offset_variance": self.known.offset_variance,
            "datum": self.known.datum,
            **self._scatter.gauge_fields,
        }

    def _fingerprint(self) -> int:
        plant, model = self._plant, self._plant.model
        arrays = (
            *(model.elevation, model.start, model.end, model.length, model.diameter, model.roughness),
            model.link_kind,
            *(
                *model.demands,
                model.patterns.factors,
                *plant.controls.initial(),
                *plant.physics.curves.values(),
            ),
            np.array([*plant.unknowns.priors, bool(self._memory)]),
        )
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))


def _listed(defects: dict[Defect, float]) -> list[dict[str, object]]:
    return [{"kind": kind, "element": element, "flow": flow} for (kind, element), flow in defects.items()]
