"""From a table's attributes to each row's score, cluster and attributes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.outliers.attributes import Attributes
from monitor.outliers.clusters import find_axes, nearest, unit_rows
from monitor.outliers.relations import Relations, covered

_FITTED_ROWS, _MOST_CELLS = 20_000, 10_000_000  # the relations are fitted to a sample of a larger table
_BLOCK_CELLS = 500_000
_TRIMMED, _PASSES = 3, 6  # the first passes keep a fixed share, so that outliers cannot hide each other
_KEPT = 0.85
_FALSE = 0.05  # the chance of any outlier in a table of normal rows
_WIDTHS = 3.0  # of the bulk, where that is wider than normal rows would make it
_STRONG, _WEAK, _NAMED = 10, 3, 3
_WILDEST = 1e9  # spreads


@dataclass(frozen=True, slots=True)
class WeakDirection:
    eigenvalue: float
    attributes: tuple[str, ...]  # those that carry it, the largest first
    weights: tuple[float, ...]  # their entries in the unit vector


@dataclass(frozen=True, slots=True)
class Outliers:
    """Arrays have an entry for each data row."""

    names: tuple[str, ...]  # of the attributes that were judged
    notes: tuple[str, ...]
    score: Floats  # 1 is the threshold; NaN for a row with no number
    cluster: Ints  # from 1, the largest first; 0 for a row with no number
    blamed: Ints  # an outlier's attributes as positions in `names`, likeliest first; then -1
    expected: Floats  # what each of those would be, going by the rest of its row; NaN where it is -1
    plane: Floats  # the row's direction, as its cosines to the two strongest directions
    weak: tuple[WeakDirection, ...]  # of the centred and scaled rows, less the outliers
    most_orthogonal: WeakDirection | None  # the paper's: of the complete rows as they are, in unit columns

    @property
    def outlier(self) -> Bools:
        return self.score > 1

    def attributes(self, row: int) -> list[str]:
        return [self.names[at] for at in self.blamed[row].tolist() if at >= 0]


def find_outliers(attributes: Attributes) -> Outliers:
    values, names = attributes.values, attributes.names
    known = np.count_nonzero(~np.isnan(values), axis=1)
    judged = np.flatnonzero(known)
    sampled = np.random.default_rng(0).permutation(judged)[: min(_FITTED_ROWS, _MOST_CELLS // len(names))]
    sampled.sort()
    centre, spread, rounding = _scales(values, sampled)

    def scaled(rows: Ints) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((values[rows] - centre) / spread, -_WILDEST, _WILDEST)

    relations, kept, filled, limit = _fit(scaled(sampled), rounding, len(judged))
    fitted = np.zeros(len(values), dtype=bool)
    fitted[sampled[kept]] = True
    strong = relations.spectrum.directions[:, ::-1][:, :_STRONG]
    strong = strong if strong.size else np.eye(len(names), 1)  # the rows that are kept may all be equal
    axes = find_axes((filled[kept] - relations.centre) @ strong)

    score, cluster = np.full(len(values), np.nan), np.zeros(len(values), dtype=np.int64)
    blamed, plane = np.full((len(values), _NAMED), -1), np.zeros((len(values), 2))
    expected = np.full(blamed.shape, np.nan)
    for rows in np.array_split(judged, 1 + len(judged) * len(names) // _BLOCK_CELLS):
        block = relations.fill(scaled(rows))
        score[rows] = np.sqrt(relations.distances(block, fitted[rows]) / limit.at(known[rows]))
        along = unit_rows(block - relations.centre) @ strong
        cluster[rows], plane[rows, : strong.shape[1]] = 1 + nearest(along, axes), along[:, :2]
        far = score[rows] > 1
        blamed[rows[far], : len(names)] = _likeliest(relations.blame(block[far]))
        for place, columns in enumerate(blamed[rows[far]].T):
            named, columns = rows[far][columns >= 0], columns[columns >= 0]
            without, cells = scaled(named), (np.arange(len(named)), columns)
            without[cells] = np.nan
            expected[named, place] = relations.fill(without)[cells] * spread[columns] + centre[columns]
    weak = relations.spectrum
    return Outliers(
        names,
        attributes.notes,
        score,
        cluster,
        blamed,
        expected,
        plane,
        tuple(
            _carried(weak.eigenvalues[at], weak.directions[:, at], names)
            for at in range(min(_WEAK, len(weak.eigenvalues)))
        ),
        _most_orthogonal(values, names),
    )


class _Limit:
    """The cube root of χ² is nearly normal. It is scaled to fit the bulk of these distances."""

    def __init__(self, distances: Floats, known: Ints, rows: int) -> None:
        mean, deviation = self._moments(known)
        roots = np.cbrt(distances / known)
        self._scale = max(float(np.median(roots / mean)), 0.5)
        width = np.quantile((roots / self._scale - mean) / deviation, _KEPT) / ndtri(_KEPT)
        self._reach = float(max(-ndtri(_FALSE / rows), _WIDTHS * width))

    def at(self, known: Ints) -> Floats:
        """The squared distance at the threshold, for rows with so many numbers."""
        mean, deviation = self._moments(known)
        return known * (self._scale * (mean + self._reach * deviation)) ** 3

    @staticmethod
    def _moments(known: Ints) -> tuple[Floats, Floats]:
        return 1 - 2 / (9 * known), np.sqrt(2 / (9 * known))


def _scales(values: Floats, sampled: Ints) -> tuple[Floats, Floats, Floats]:
    """Each column's median and spread, and the variance from its resolution, in spreads."""
    scales = np.empty((3, values.shape[1]))
    for at, whole in enumerate(values.T):
        column = whole[sampled]
        if not np.fmin.reduce(column) < np.fmax.reduce(column):
            column = whole
        column = np.sort(column[~np.isnan(column)])
        centre, steps = column[len(column) // 2], np.diff(column)
        away = np.sort(np.abs(column - centre))
        spread = max(away[int(0.68 * len(away))], away[away > 0][0]) if away[-1] else 1.0
        scales[:, at] = centre, spread, (steps[steps > 0].min(initial=spread) / spread) ** 2 / 12
    return scales[0], scales[1], scales[2]


def _fit(rows: Floats, rounding: Floats, total: int) -> tuple[Relations, Bools, Floats, _Limit]:
    known, filled = np.count_nonzero(~np.isnan(rows), axis=1), np.nan_to_num(rows)
    score = (filled**2).sum(axis=1) / known
    complete = known == rows.shape[1]
    # Holes that are filled with the median would blur the first relations.
    first = complete if complete.sum() >= 10 * rows.shape[1] else np.ones(len(rows), dtype=bool)
    for done in range(_PASSES):
        among = first if not done else slice(None)
        kept = score <= (np.quantile(score[among], _KEPT) if done < _TRIMMED else 1.0)
        kept &= first | (done > 0)
        relations = Relations(filled[kept], rounding)
        filled = relations.fill(rows)
        distances = relations.distances(filled, kept)
        limit = _Limit(distances, known, total)
        score = distances / limit.at(known)
    return relations, kept, filled, limit


def _likeliest(blame: Floats) -> Ints:
    """Those that explain at least half as much as the best."""
    order = np.argsort(-blame, axis=1, kind="stable")[:, :_NAMED]
    shares = np.take_along_axis(blame, order, axis=1)
    return np.where(shares >= shares[:, :1] / 2, order, -1)


def _carried(eigenvalue: float, direction: Floats, names: tuple[str, ...]) -> WeakDirection:
    order = np.argsort(-np.abs(direction), kind="stable")[:5]
    order = order[np.abs(direction[order]) >= abs(direction[order[0]]) / 5]
    return WeakDirection(
        float(eigenvalue), tuple(names[at] for at in order), tuple(direction[order].tolist())
    )


def _most_orthogonal(values: Floats, names: tuple[str, ...]) -> WeakDirection | None:
    rows = values[~np.isnan(values).any(axis=1)]
    if not rows.any():
        return None
    rows /= np.maximum(rows.max(axis=0), -rows.min(axis=0)).clip(1e-300)  # so that squaring cannot overflow
    rows /= np.sqrt(np.einsum("ij,ij->j", rows, rows)).clip(1e-300)
    weak = covered(rows)
    return _carried(weak.eigenvalues[0], weak.directions[:, 0], names)
