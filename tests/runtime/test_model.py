"""Checking a model is light, and refuses all that opening it does."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.network_truth import meter
from monitor.domain.errors import ConfigError
from monitor.domain.meters import Quantity
from monitor.domain.settings import Model, Settings
from monitor.runtime.model import check_model, open_model
from tests.network.towns import HILL, vary

MATRIX = Path("config/power/matrix.csv")


@pytest.mark.parametrize(
    ("model", "element", "problem"),
    [
        (lambda _: Model(HILL), "Z9", "the model has no node 'Z9'"),
        (lambda _: Model(HILL, nodes=("V9",)), "V1", "hill.inp has no node 'V9'"),
        (lambda at: Model(vary(at, {"[PIPES]": "[PIPES]\nX V1 Q 1 1 1"})), "V1", "undefined node Q"),
        (lambda at: Model(at / "none.inp"), "V1", "cannot be read"),
        (lambda _: Model(MATRIX, linear=True), "Z9", "matrix.csv has no row 'Z9'"),
    ],
)
def test_checking_refuses_in_the_same_words_as_opening(model, element, problem, tmp_path):
    meters, settings = [meter(Quantity.PRESSURE, element, 0.1)], Settings(0, 0, model=model(tmp_path))
    with pytest.raises(ConfigError, match=problem) as opening:
        open_model(meters, settings)
    with pytest.raises(ConfigError) as checking:
        check_model(meters, settings)
    assert str(checking.value) == str(opening.value)


def test_checking_loads_neither_numba_nor_scipy():
    code = f"""
import sys
from pathlib import Path
from monitor.config import load_config
from monitor.domain.settings import Model, Settings
from monitor.runtime.model import check_model
site = load_config(Path("config/power/mainswatch.yaml"))
check_model(site.meters, site.settings)
check_model([], Settings(0, 0, model=Model(Path({str(HILL)!r}))))
print(sorted({{"numba", "scipy"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
