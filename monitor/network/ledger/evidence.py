"""What the periods say of each entry, and of one more: a Gaussian likelihood, with every size integrated out.

An entry is inexact in its place and in its signature, and both errors grow with it. So a large leak that is
known does not seem to be several, and leaves every other direction watched.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, logsumexp, softmax

from monitor.diagnosis.tuning import METER_PRICE, RARE_PRICE
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.calibration.scales import invert
from monitor.network.ledger.background import Background
from monitor.network.ledger.entries import Entry
from monitor.network.ledger.periods import Frame, Window

MAY_LEAK = 0.25  # the share of the odds from which an entry is kept as a leak
_MISFIT = 0.05  # of a signature, at each logger
_BENT = 0.2  # of an effect that the model was not solved with
_TEMPER = 0.03  # no signature is exact, so great odds overstate how well a place is known
_LEAST = 0.1  # of the usual size
_SHORTLIST, _RIVALS = 64, 10
STEPS, RAMPS = 40, 100  # days ago, that a step or a ramp is looked for from


@dataclass(frozen=True, slots=True)
class Candidate:
    odds: float
    column: int
    onset: int
    creeps: bool
    sizes: Floats  # in each period


@dataclass(frozen=True, slots=True)
class Placing:
    """The likeliest columns for an entry, the best first."""

    columns: Ints
    chances: Floats
    odds: float
    share: float  # that a leak has


class _Terms(NamedTuple):
    """Of one entry, as it stood when it was allowed for."""

    mean: Floats  # of its size in each period
    basis: Floats
    own: Floats  # its signature, by periods
    columns: Floats  # of the covariance that its course and its place give
    error: Floats  # of its signature, which is each gauge's own


class Evidence:
    """The residuals, less what is known of the entries that are allowed for, and their precision."""

    def __init__(
        self,
        window: Window,
        left: Floats,
        covariance: Floats,
        terms: dict[Entry, _Terms],
        precision: Floats | None = None,
    ) -> None:
        self.window, self.left, self._covariance, self._terms = window, left, covariance, terms
        self.precision = invert(covariance)[0] if precision is None else precision
        self.weights = self.precision @ left

    @classmethod
    def given(cls, window: Window, background: Background, entries: Sequence[Entry]) -> Self:
        frame, covariance = window.frame, background.covariance()
        terms, unsolved = {entry: _terms(window, entry) for entry in entries}, -window.solved_with
        left = window.left - sum(each.own * each.mean[:, None] for each in terms.values())
        errors = [_BENT * window.stack("slip"), *(each.error for each in terms.values())]
        columns = [np.empty((left.size, 0)), *(each.columns for each in terms.values())]
        for entry in entries:
            if is_a_leak(frame, entry):
                unsolved[:, entry.column] += entry.path(window).clip(0)
        # The latest day is solved again as soon as its leaks are known.
        bent = _BENT * np.einsum("prc,pc->pr", window.signatures[:, :, : unsolved.shape[1]], unsolved)
        bent *= frame.of_head * (window.firsts < window.today)[:, None]
        stacked, rows = np.hstack(columns), np.arange(left.shape[1])
        covariance += stacked @ stacked.T + np.diag(bent.ravel() ** 2 / 4)
        by_gauge = np.array([*errors, bent]).transpose(2, 1, 0)
        covariance.reshape(*left.shape, *left.shape)[:, rows, :, rows] += by_gauge @ by_gauge.transpose(
            0, 2, 1
        )
        return cls(window, left.ravel(), covariance, terms)

    def without(self, entry: Entry) -> Self:
        """Inverted afresh, since taking a plain entry out of a precision loses most of its digits."""
        terms = dict(self._terms)
        known, columns = _flat(terms.pop(entry))
        return type(self)(self.window, self.left + known, self._covariance - columns @ columns.T, terms)

    def including(self, entry: Entry) -> Self:
        known, columns = _flat(own := _terms(self.window, entry))
        pulled = self.precision @ columns
        inner = np.eye(columns.shape[1]) + columns.T @ pulled
        precision = self.precision - pulled @ np.linalg.solve(inner, pulled.T)
        covariance = self._covariance + columns @ columns.T
        return type(self)(self.window, self.left - known, covariance, self._terms | {entry: own}, precision)

    def course(self, entry: Entry) -> Floats:
        """In each period, of an entry that is allowed for."""
        mean, basis, own, _, _ = self._terms[entry]
        along = (self.weights.reshape(own.shape) * own).sum(axis=1)
        course: Floats = mean + basis @ (along @ basis)
        return course

    def odds(self, entries: Sequence[Entry]) -> Floats:
        """For each of these, which are at one column and are not allowed for."""
        along, lengths = self._angles(np.array([entries[0].column]))
        return np.concatenate([_weigh(along, lengths, *each.prior(self.window))[0] for each in entries])

    def placing(self, entry: Entry, favour: float = 0.0) -> Placing:
        """Of one that is not allowed for. `favour` is the odds that other evidence gives a leak."""
        window, path = self.window, entry.path(self.window)
        along, length = self._scan(path[None] / max(np.abs(path).max(), 1e-9))
        prices = _prices(window, along[0]) - favour * _leaks(window, along[0])
        rough = along[0] ** 2 / (1 + length[0]) / 2 - prices
        at = np.unique(np.r_[np.argsort(-rough, kind="stable")[:_SHORTLIST], entry.column])
        mean, basis = entry.prior(window)
        odds, sizes = _weigh(*self._angles(at), mean, basis)
        signs = np.zeros(len(prices))
        signs[at] = sizes @ window.lengths
        leaks = _leaks(window, signs)[at]
        odds += favour * leaks - _prices(window, signs)[at]
        chances = softmax(odds / (1 + _TEMPER * np.sqrt(max(odds.max(), 0.0))))
        share = float(chances[leaks].sum())
        kin = leaks == (share > MAY_LEAK)
        order = np.flatnonzero(kin)[np.argsort(-odds[kin], kind="stable")]
        return Placing(at[order], chances[order] / chances[order].sum(), float(logsumexp(odds[kin])), share)

    def best(self) -> tuple[Candidate, Floats]:
        """The likeliest change that is not allowed for, and the z of the best step down at each column."""
        window, firsts = self.window, self.window.firsts
        steps, ramps = firsts[2:][firsts[2:] > window.today - STEPS], firsts[:-3]
        onsets = np.r_[steps, ramps[ramps > window.today - RAMPS]]
        creeps, age = np.arange(len(onsets)) >= len(steps), (window.days + 0.5 - onsets[:, None]).clip(0)
        shapes = window.mean(np.where(creeps[:, None], age, age > 0))
        shapes /= shapes[:, -1:]
        along, length = self._scan(shapes)
        # A pump's or a valve's signature changes from day to day, so no typical one will do for the best.
        rough = (along**2 / (1 + length)).max(axis=0)
        at = np.argsort(-rough, kind="stable")[: 2 * _SHORTLIST]
        length[:, at] = np.einsum("sp,cpq,sq->sc", shapes, self._angles(at)[1], shapes, optimize=True).clip(0)
        z, sizes, leaks = along / np.sqrt(1 + length), along / (1 + length), _leaks(window, along)
        odds = (
            (z**2 - np.log1p(length)) / 2 + log_ndtr(np.abs(z)) - _prices(window, along) - np.log(len(onsets))
        )
        odds[np.abs(sizes) < _LEAST * (np.arange(odds.shape[1]) < len(window.frame.nodes))] = -np.inf
        of_leaks, of_others = np.where(leaks, odds, -np.inf), np.where(leaks, -np.inf, odds)
        odds = max(of_leaks, of_others, key=lambda each: float(logsumexp(each)))
        shape, column = (int(at) for at in np.unravel_index(np.argmax(odds), odds.shape))
        found = float(logsumexp(odds)), column, int(onsets[shape]), bool(creeps[shape])
        return Candidate(*found, shapes[shape] * sizes[shape, column]), z[~creeps]

    def _angles(self, columns: Ints) -> tuple[Floats, Floats]:
        """gᵀΣ⁻¹r for each column and period, and gᵀΣ⁻¹g for each column and pair of periods."""
        signatures = self.window.signatures[:, :, columns]
        periods, rows = signatures.shape[:2]
        pulled = self.precision.reshape(periods, rows, -1).transpose(0, 2, 1) @ signatures
        lengths = np.einsum("qprc,prc->cpq", pulled.reshape(periods, periods, rows, -1), signatures)
        return np.einsum("pr,prc->cp", self.weights.reshape(periods, rows), signatures), lengths

    def _scan(self, shapes: Floats) -> tuple[Floats, Floats]:
        """The same for each shape in time and every column, the second from the typical signatures."""
        window, (periods, rows) = self.window, self.window.left.shape
        latest, ratios = window.typical
        along = shapes @ (self.weights.reshape(periods, 1, rows) @ window.signatures)[:, 0]
        scaled = shapes[:, :, None] * ratios
        by_gauge = scaled.transpose(2, 0, 1) @ self.precision.reshape(periods, rows, -1).transpose(1, 0, 2)
        among = np.einsum("rspt,spt->srt", by_gauge.reshape(rows, len(shapes), periods, rows), scaled)
        return along, np.einsum("src,rc->sc", among @ latest, latest).clip(0)


def is_a_leak(frame: Frame, entry: Entry) -> bool:
    return entry.column < len(frame.nodes) and sum(entry.sizes) > 0


def _leaks(window: Window, signs: Floats) -> Bools:
    return (np.arange(signs.shape[-1]) < len(window.frame.nodes)) & (signs > 0)


def _prices(window: Window, signs: Floats) -> Floats:
    """Minus the logarithm of the prior chance of a change at each column, in the way that these signs say."""
    nodes, columns, rows = len(window.frame.nodes), len(window.frame.columns), len(window.frame.of_head)
    counts = np.array([nodes, columns - nodes, rows])
    prices = np.repeat(np.log(counts.clip(1)) + np.array([RARE_PRICE, RARE_PRICE, METER_PRICE]), counts)
    return np.where(_leaks(window, signs), prices - RARE_PRICE, prices)


def _weigh(along: Floats, lengths: Floats, mean: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Each column's odds against nothing, and its likeliest sizes."""
    inner, pulled = basis.T @ lengths @ basis + np.eye(basis.shape[1]), lengths @ mean
    left = (along - pulled) @ basis
    amounts = np.linalg.solve(inner, left[:, :, None])[:, :, 0]
    odds = ((2 * along - pulled) @ mean + (left * amounts).sum(axis=1) - np.linalg.slogdet(inner)[1]) / 2
    return odds, mean + amounts @ basis.T


def _terms(window: Window, entry: Entry) -> _Terms:
    (mean, basis), path = entry.prior(window), entry.path(window)
    own = window.signatures[:, :, entry.column]
    rivals = window.signatures[:, :, entry.rivals[:_RIVALS]]
    place = (rivals - own[:, :, None]) * np.sqrt(entry.chances[:_RIVALS]) * path[:, None, None]
    place *= is_a_leak(window.frame, entry)
    course = own[:, :, None] * basis[:, None, :]
    error = _MISFIT * own * window.frame.of_head * path[:, None]
    return _Terms(mean, basis, own, np.concatenate([course, place], axis=2).reshape(own.size, -1), error)


def _flat(terms: _Terms) -> tuple[Floats, Floats]:
    """What is known of an entry's effect, and the columns of the covariance of the rest."""
    error = terms.error
    at_gauges = (error[:, :, None] * np.eye(error.shape[1])).reshape(error.size, -1)
    return (terms.own * terms.mean[:, None]).ravel(), np.hstack(
        [terms.columns, at_gauges[:, error.any(axis=0)]]
    )
