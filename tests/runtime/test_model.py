"""Checking a model is light, and refuses all that opening it does."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.network_truth import meter
from monitor.cli import main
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


def test_a_replay_takes_stated_links_from_their_times(tmp_path):
    (tmp_path / "meters.csv").write_text("tag,quantity,unit,element\nT,level,m,T\n")
    (tmp_path / "rows.csv").write_text(
        "time,T\n" + "".join(f"2024-01-01 0{hour}:00,3.{hour}\n" for hour in range(6))
    )
    command = [
        "replay",
        tmp_path / "rows.csv",
        "--meters",
        tmp_path / "meters.csv",
        "--network",
        HILL,
        "--states",
    ]
    command = [*map(str, command), "--out", str(tmp_path / "out")]
    stated = ["--release", "BE@2024-01-01T04:00", "--shut", "BE@2024-01-01T02:00", "--shut", "BC"]
    assert CliRunner().invoke(main, command + stated).exit_code == 0
    with (tmp_path / "out/states.csv").open() as file:
        shut = [
            row["element"] + row["time"][12]
            for row in csv.DictReader(file)
            if row["quantity"] == "flow" and float(row["estimate"]) == 0
        ]
    assert sorted(shut) == ["BC0", "BC1", "BC2", "BC3", "BC4", "BC5", "BE2", "BE3"]
    for mistake, said in (
        (["--shut", "ZZ"], "no link 'ZZ'"),
        (["--open", "BE@noon"], "'noon' is not a time"),
        (["--open", "BE", "--shut", "BE"], "two things"),
    ):
        result = CliRunner().invoke(main, command + mistake)
        assert (result.exit_code, said in result.output) == (2, True)


def test_the_daemons_own_process_loads_none_of_the_heavy_libraries():
    code = "import sys, monitor.runtime.daemon; print({'numba', 'scipy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
