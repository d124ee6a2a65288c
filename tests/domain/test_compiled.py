import errno
import os
import tempfile

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from monitor.domain.compiled import compiled
from monitor.network.jacobian.operator_loops import scale


@pytest.mark.parametrize(
    ("owner", "name", "number"),
    [(IndexDataCacheFile, "save", errno.ENOSPC), (tempfile, "TemporaryFile", errno.EROFS)],
    ids=["full", "read-only"],
)
def test_a_loop_runs_though_it_cannot_be_cached(tmp_path, monkeypatch, owner, name, number):
    def refuse(*_, **__):
        raise OSError(number, "refused")

    def double(number):
        return 2 * number

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(owner, name, refuse)
    assert compiled(double)(2) == 4


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="only `.ci/run` checks bounds")
def test_ci_checks_the_bounds_of_a_loop_that_may_have_been_cached():
    memory, rows, weights = np.zeros(9), np.array([4]), np.ones(1)
    with pytest.raises(IndexError):
        scale(memory[:4], rows, weights)
