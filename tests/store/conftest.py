import contextlib
import resource
import signal

import pytest


@pytest.fixture
def no_room():
    """Inside this, no file of this process can be written past its first kilobyte."""

    @contextlib.contextmanager
    def limited():
        assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
