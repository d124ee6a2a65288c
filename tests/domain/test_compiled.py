import errno

import numba
from numba.core.caching import IndexDataCacheFile

from monitor.domain.compiled import compiled


def test_a_loop_runs_though_its_cache_is_on_a_full_disk(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def double(number):
        return 2 * number

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(IndexDataCacheFile, "save", full)
    assert compiled(double)(2) == 4
