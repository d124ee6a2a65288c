import errno
import os
import shutil
import tempfile
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from monitor.domain.compiled import compiled
from monitor.network.jacobian.operator_loops import scale


def refuse(*_, **__):
    raise OSError(errno.EROFS, "refused")


@pytest.mark.parametrize("disk", ["sound", "full", "read-only"])
def test_a_loop_runs_and_is_cached_only_where_it_can_be(tmp_path, monkeypatch, disk):
    def double(number):
        return 2 * number

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    if disk == "full":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    elif disk == "read-only":
        monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert compiled(double)(2) == 4
    assert any(tmp_path.rglob("*.nbc")) == (disk == "sound")


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="only `.ci/run` checks bounds")
def test_ci_checks_the_bounds_of_a_loop_that_may_have_been_cached():
    memory, rows, weights = np.zeros(9), np.array([4]), np.ones(1)
    with pytest.raises(IndexError):
        scale(memory[:4], rows, weights)
