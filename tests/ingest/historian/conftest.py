import numpy as np
import pytest

from monitor.domain.times import format_instant
from monitor.ingest.historian import open_history


@pytest.fixture
def opened(tmp_path):
    """Open files of the given contents. `.seen` lists (time, tag, value), with None for NaN."""

    def opened(*contents, **options):
        paths = [tmp_path / f"{at}.csv" for at in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        history = open_history(paths, **options)
        history.seen = [
            (format_instant(time), history.tags[meter], None if np.isnan(value) else value)
            for batch in history.batches()
            for meter, time, value in zip(batch.meter, batch.time, batch.value.tolist(), strict=True)
        ]
        return history

    return opened
