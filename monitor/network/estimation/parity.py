"""Bad data, found in the parity space: what is left of the readings once every state has had its say.

The same algebra serves a network and a linear model. Each gives innovations ν and their precision P, so that
χ² = νᵀPν and a meter's normalised residual is (Pν)ᵢ/√Pᵢᵢ.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.special import chdtri

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.state import Bounded, MeterChecks

Z95 = 1.959963984540054
GROSS = 5.0  # a normalised residual that sets a meter aside
STILL_GROSS = 3.0  # and one that keeps it there
_AS_GOOD = 6.0  # explanations whose χ² differ by less than this cannot be told apart
_FAR_BETTER = 15.0
_CRITICAL = 0.01  # with less of its own error left in its residual, a meter must be 50 σ out to be caught
_NO_PARITY = 1e-9
_RAISE, _CLEAR = 1e-6, 1e-2  # chances of so large a χ²


@dataclass(frozen=True, slots=True)
class Screening:
    aside: Bools
    rivals: dict[int, list[int]]  # for a meter set aside: others whose error would look the same
    leak_alike: Bools  # set aside, though a leak would look the same
    chi2: float  # of the rest
    unexplained: bool  # a leak fits far better than any meter


def whiten(covariance: Floats, used: Bools) -> Floats:
    """A column for each gauge in use, such that W Wᵀ inverts their covariance."""
    rows = used.nonzero()[0]
    whitener = np.zeros((len(used), len(rows)))
    if len(rows):
        among = covariance.take(rows, 0).take(rows, 1)
        among.flat[:: len(rows) + 1] *= 1 + 1e-13  # so that twin gauges with tiny sigmas still factor
        factor, failed = lapack.dpotrf(among.T, lower=1, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("the gauges' covariance is not positive definite")
        whitener[rows] = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].T
    return whitener


def screen(
    precision: Floats,
    innovation: Floats,
    noise: Floats,
    held: Bools,
    leaks: Callable[[Floats, Floats], float] | None = None,
) -> Screening:
    """Set aside the worst meter, again and again. Those `held` were set aside in the row before.

    `leaks` gives the most χ² that a leak could explain, from Pν and the u of the P − uuᵀ to come.
    """
    innovation, aside = np.where(np.isnan(innovation), 0.0, innovation), np.zeros(len(noise), dtype=bool)
    limit, leak_alike = np.where(held, STILL_GROSS**2, GROSS**2), aside.copy()
    rivals: dict[int, list[int]] = {}
    while True:
        weights, own = precision @ innovation, precision.diagonal()
        explains = weights**2 / np.where(~aside & (own * noise > _NO_PARITY), own, np.inf)
        chi2 = max(float(weights @ innovation), 0.0)
        if not np.count_nonzero(explains > limit):
            return Screening(aside, rivals, leak_alike, chi2, False)
        worst = int(np.argmax(np.where(explains > limit, explains + held * _AS_GOOD, 0.0)))
        leaving = precision[worst] / np.sqrt(own[worst])
        by_leak = leaks(weights, leaving) if leaks else 0.0
        if by_leak > explains[worst] * (1 + 1e-6) + _FAR_BETTER:
            return Screening(aside, rivals, leak_alike, chi2, True)
        aside[worst], leak_alike[worst] = True, by_leak > 0.9 * explains[worst] - _AS_GOOD
        alike = np.flatnonzero(~aside & (explains > explains[worst] * (1 - 1e-6) - _AS_GOOD))
        rivals[worst] = alike[np.argsort(-explains[alike], kind="stable")].tolist()
        precision, innovation[worst] = precision - np.outer(leaving, leaving), 0.0


def misfits(chi2: float, dof: int, screening: Screening) -> bool | None:
    """Whether the model fails to fit. None between the levels for raising and for clearing."""
    aside = np.count_nonzero(screening.aside)
    if screening.unexplained or aside > max(2, (dof + aside) / 5) or (dof > 0 and chi2 > chdtri(dof, _RAISE)):
        return True
    return False if dof > 0 and chi2 < chdtri(dof, _CLEAR) else None


def blamed_alone(residuals: Floats, misfit: bool | None) -> Floats:
    """1 for each meter that may be: where the model does not fit, only one that is far out."""
    return np.where(np.abs(residuals) > 10 * GROSS, 1.0, float(not misfit))


def check_meters(
    readings: Floats,
    fitted: Floats,
    variance: Floats,
    innovation: Floats,
    precision: Floats,
    noise: Floats,
    aside: Bools,
) -> MeterChecks:
    """`fitted` and `variance` say what the meters that are out of use should read."""
    used = ~np.isnan(innovation) & ~aside
    own = precision.diagonal()
    testable = used & (own * noise > _NO_PARITY)
    with np.errstate(divide="ignore", invalid="ignore"):
        left_out = np.where(testable, readings - precision @ np.where(used, innovation, 0.0) / own, np.nan)
        expected = np.where(used, left_out, fitted)
        sigma = np.where(np.isnan(expected), np.nan, np.sqrt(np.where(used, 1 / own, variance)))
    read = ~np.isnan(readings)
    checkable = read & (noise >= _CRITICAL * sigma**2)
    residual = (readings - expected) / sigma
    return MeterChecks(
        Bounded(expected, Z95 * sigma), residual, innovation, checkable, read & ~checkable, aside
    )


def among_all(checks: MeterChecks, columns: Ints, count: int, scale: Floats, datum: Floats) -> MeterChecks:
    """Place checks among all the site's meters, in the units of the rows: (reading − datum) × scale."""
    placed = MeterChecks.unknown(count)
    placed.expected.estimate[columns] = (checks.expected.estimate - datum) * scale
    placed.expected.margin[columns] = checks.expected.margin * np.abs(scale)
    placed.residual[columns], placed.misfit[columns] = checks.residual, checks.misfit * scale
    placed.checkable[columns], placed.critical[columns] = checks.checkable, checks.critical
    placed.set_aside[columns] = checks.set_aside
    return placed
