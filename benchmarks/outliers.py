"""Outliers planted in generated tables and in the dermatology table.

python -m benchmarks.outliers
"""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.network_truth import DATA
from monitor.domain.arrays import Floats
from monitor.outliers import Attributes, Outliers, find_outliers, read_attributes

DERMATOLOGY = DATA / "dermatology/dermatology.data"
DRAWS = 20


def related(rows: int, columns: int, random: np.random.Generator, holes: float = 0.0) -> Floats:
    """Three hidden factors and 10% noise, in columns of any scale."""
    mix = random.standard_normal((3, columns))
    table = random.standard_normal((rows, 3)) @ (mix / np.linalg.norm(mix, axis=0))
    table += 0.1 * random.standard_normal(table.shape)
    table[random.random(table.shape) < holes] = np.nan
    return (table + 5) * 10 ** random.uniform(-3, 3, columns)


def analyse(table: Floats) -> Outliers:
    return find_outliers(Attributes(tuple(map(str, range(table.shape[1]))), table))


def planted(make: Callable[[np.random.Generator], Floats], cells: int) -> str:
    """In 3% of the rows, cells move two standard deviations towards and past their column's mean."""
    tally = np.zeros(6)
    for seed in range(DRAWS):
        random = np.random.default_rng([1000, seed])
        table = make(random)
        mean, deviation = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
        rows, spoilt = random.choice(len(table), round(0.03 * len(table)), replace=False), {}
        for row in rows:
            spoilt[row] = at = random.choice(np.flatnonzero(~np.isnan(table[row])), cells, replace=False)
            table[row, at] -= 2 * deviation[at] * np.sign(table[row, at] - mean[at])
        found, bad = analyse(table), np.isin(np.arange(len(table)), rows)
        by_column = np.nanmax(np.abs(table - mean) / deviation, axis=1)
        tally += [
            found.outlier[bad].mean(),
            found.outlier[~bad].mean(),
            sum(found.blamed[row, 0] in spoilt[row] for row in rows),
            found.outlier[bad].sum(),
            *((score[bad, None] > score[~bad]).mean() for score in (found.score, by_column)),
        ]
    hit, false, _, _, area, plain = tally / DRAWS
    return f"{cells} | {hit:.1%} | {false:.3%} | {tally[2] / max(tally[3], 1):.1%} | {area:.3f} | {plain:.3f}"


def main() -> None:
    skin = read_attributes(DERMATOLOGY, ["35"])
    found, disease = find_outliers(skin), read_attributes(DERMATOLOGY).values[:, -1].astype(int)
    print("Dermatology: outliers", (np.flatnonzero(found.outlier) + 1).tolist(), "and diseases by cluster:")
    for cluster in range(1, found.cluster.max() + 1):
        print(cluster, np.bincount(disease[found.cluster == cluster], minlength=7)[1:])
    print("outliers by disease", np.bincount(disease[found.outlier], minlength=7)[1:])
    print(
        "| table | cells | found | others flagged | right attribute | AUC | AUC by column |\n"
        + "|---" * 7
        + "|"
    )
    for name, make, cells in (
        ("2,000 × 12", lambda random: related(2000, 12, random), 1),
        ("2,000 × 12, 10% holes", lambda random: related(2000, 12, random, 0.1), 1),
        ("100 × 40", lambda random: related(100, 40, random), 1),
        ("60 × 500", lambda random: related(60, 500, random), 1),
        ("60 × 500, 10% holes", lambda random: related(60, 500, random, 0.1), 3),
        ("dermatology", lambda _: skin.values.copy(), 3),
        ("dermatology", lambda _: skin.values.copy(), 8),
    ):
        print(f"| {name} | {planted(make, cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
