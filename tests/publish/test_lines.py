import csv
import io

import numpy as np
import pytest

from monitor.domain.times import SECOND
from monitor.publish.lines import LineWriter


def written(labels, time, *columns, figures=12, scale=1.0):
    file = io.BytesIO()
    writer = LineWriter(file, labels, np.full(len(labels), scale), [figures] * len(columns))
    writer.write(np.array(time, np.int64), *map(np.array, columns))
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))


@pytest.mark.parametrize(
    ("number", "text"),
    [
        *((0.0, "0.0"), (-0.0, "0.0"), (1e-305, "0.0"), (-1200.0, "-1200.0"), (0.1 + 0.2, "0.3")),
        *((-0.00012, "-0.00012"), (9.9999999999996, "10.0"), (123456789.125, "123456789.125")),
        *((np.nan, ""), (np.inf, ""), (-np.inf, "")),
    ],
)
def test_forms_of_number(number, text):
    assert written([()], [0], [[number]], [[7.0]]) == [["1970-01-01T00:00:00Z", text, "7.0"]]


@pytest.mark.parametrize("figures", [7, 12])
def test_numbers_of_every_size_keep_their_figures(figures):
    draw = np.random.default_rng(figures)
    digits = draw.integers(10 ** (figures - 1), 10**figures, 40_000) + draw.uniform(-0.49, 0.49, 40_000)
    numbers = digits * draw.choice([-1, 1], 40_000) / 10.0 ** draw.integers(0, 20, 40_000)
    lines = written([()], np.arange(len(numbers)) * SECOND, numbers[:, None], figures=figures)
    assert [float(line[1]) for line in lines] == [float(f"{number:.{figures}g}") for number in numbers]
    assert lines[-1][0] == "1970-01-01T11:06:39Z"


def test_times_and_labels():
    labels = [("a", 'say "no",\nthen'), ("Süd", "a\rb")]
    assert written(labels, [SECOND + 500_000, -1], [[1, 2], [3, 4]], figures=0, scale=10) == [
        ["1970-01-01T00:00:01.500Z", *labels[0], "10"],
        ["1970-01-01T00:00:01.500Z", *labels[1], "20"],
        ["1969-12-31T23:59:59.999999Z", *labels[0], "30"],
        ["1969-12-31T23:59:59.999999Z", *labels[1], "40"],
    ]
    assert written(labels, [], np.empty((0, 2))) == []
