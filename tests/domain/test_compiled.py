import errno
import tempfile

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from monitor.domain.compiled import compiled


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
