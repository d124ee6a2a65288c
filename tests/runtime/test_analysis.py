from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.errors import ConfigError
from monitor.domain.inputs import Flush, Readings
from monitor.domain.meters import Meter
from monitor.domain.settings import Model, Settings
from monitor.domain.times import DAY, HOUR
from monitor.runtime.worker.analysis import Analysis
from monitor.runtime.worker.wire import Configure, Forget, Look, Restore, Save, Step
from monitor.store.folder import damaged_files

SITE = Configure((Meter("F1", source="plant"),), Settings(HOUR, DAY))


def hour(number, value=1.0):
    return [Readings("plant", np.array([0]), np.array([number * HOUR]), np.array([value]))]


def test_a_rejection_is_counted_once_through_repeated_steps_and_a_reload():
    analysis, once = Analysis(SITE), {("plant", "absurd_value"): 1}
    analysis.answer(Step(hour(1, 1e30), repeated=True))
    analysis.answer(Step(hour(2, 1e30)))
    assert [analysis.answer(Look()).rejected for _ in range(2)] == [once, {}]
    analysis.answer(SITE)
    analysis.answer(Step(hour(3, 1e30)))
    assert analysis.answer(Look()).rejected == once


def test_a_checkpoint_that_is_damaged_or_knows_more_is_not_overwritten(tmp_path):
    analysis, path = Analysis(SITE), tmp_path / "checkpoint.db"
    path.write_bytes(b"rubbish" * 999)
    analysis.answer(Step([*hour(1), *hour(2), Flush()]))
    assert not analysis.answer(Save(path, 1)).problem
    assert [aside.read_bytes() for aside in damaged_files(tmp_path)] == [b"rubbish" * 999]

    analysis.answer(Step([], Forget.EVERYTHING))
    analysis.answer(Save(path, 2))
    (replaced,) = tmp_path.glob("replaced-*")
    assert [Analysis(SITE).answer(Restore(each)).rows for each in (replaced, path)] == [2, 0]


def test_a_reload_with_a_bad_model_leaves_the_engine_as_it_was(tmp_path):
    analysis = Analysis(SITE)
    analysis.answer(Step([*hour(1), *hour(2), Flush()]))
    with pytest.raises(ConfigError, match=r"gone\.inp"):
        analysis.answer(Configure(SITE.meters, replace(SITE.settings, model=Model(tmp_path / "gone.inp"))))
    assert analysis.answer(Look()).snapshot.rows == 2
