import numpy as np
import pytest
from numpy.testing import assert_allclose

from monitor.domain.times import SECOND
from monitor.window.totaliser import Totaliser

NAN = np.nan
CASES = {
    "a dial wraps": ([99988, 99997, 6, 15], [9, 9, 9]),
    "a dial wraps at once": ([99997, 6], [9]),
    "a dial wraps onto zero": ([99982, 99991, 0, 9], [9, NAN, 9]),
    "a register wraps": ([65520, 65529, 2], [9, 9]),
    "a lone zero": ([5000, 5009, 0, 5027, 5036], [9, NAN, 9, 9]),
    "a zero first": ([0, 5000, 5009, 5018], [NAN, 9, 9]),
    "a lasting zero": ([5000, 5009, 0, 0, 9], [9, NAN, 0, 9]),
    "a new meter": ([5000, 5009, 70000, 70009], [9, NAN, 9]),
    "a spike": ([5000, 5009, 999999, 5027], [9, NAN, 9]),
    "a zero and then a spike": ([5000, 5009, 0, 999999, 5036], [9, NAN, NAN, 9]),
    "a burst": ([5000, 5001, 5101, 5201, 5301], [1, NAN, 100, 100]),
    "reverse flow": ([5000, 5009, 5000, 4991, 4982], [9, NAN, -9, -9]),
    "an outage": ([5000, 5009, *[NAN] * 9, 5500, 5509], [9, *[NAN] * 10, 9]),
}


@pytest.mark.parametrize(("counts", "rates"), CASES.values(), ids=CASES)
def test_counts_become_rates(counts, rates):
    totaliser = Totaliser()
    found = [totaliser.rate(second * SECOND, count) for second, count in enumerate(counts)]
    assert_allclose(found, [NAN, *rates])
