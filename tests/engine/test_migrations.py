"""The version that each part of the saved state bears."""

import numpy as np
import pytest

from monitor.diagnosis.conditions import Conditions
from monitor.domain.findings import Finding, Kind
from monitor.domain.saved import part
from monitor.engine import Engine
from monitor.engine.migrations import VERSIONS, up_to_date
from monitor.runtime.worker.analysis import without_open_rows
from tests.engine.test_late import SETTINGS, SITE, Run
from tests.feeding import stored


@pytest.fixture(scope="module")
def saved():
    return stored(Run().until(30).engine.save())


def stamps(saved):
    return {key: value for key, value in saved.items() if key.endswith("/version")}


def test_every_part_is_stamped_at_every_save_and_when_the_open_rows_are_given_up(saved):
    expected = {f"{key.partition('/')[0]}/version" for key in saved if "/" in key}
    assert stamps(saved).keys() == expected
    assert stamps(without_open_rows(saved, Engine(SITE, SETTINGS).save())) == stamps(saved)


def test_a_part_from_a_later_release_is_refused_by_name(saved):
    with pytest.raises(ValueError, match=r"saved events .* later release"):
        Engine(SITE, SETTINGS, saved | {"events/version": VERSIONS["events"] + 1})


def test_what_was_accepted_of_a_model_in_the_first_release_stays_accepted():
    old = {
        "network/finding.names": np.array(["network:mismatch", "network:unseen"]),
        "network/finding.counts": np.array([[5, 9, 7, 4, 0, 1, 1]] * 2),
        "network/finding.sizes": np.array([[0.0, 0.0], [2.0, 2.0]]),
    }
    conditions = Conditions(part(stored(up_to_date(old, SITE)), "diagnosis"))
    present = {
        "network:mismatch": Finding(Kind.MODEL_MISMATCH, 10, ""),
        "network:unseen": Finding(Kind.UNOBSERVABLE, 10, "", size=2.0),
    }
    assert not conditions.told
    assert not conditions.take(10, present)
    wider = {"network:unseen": Finding(Kind.UNOBSERVABLE, 11, "", size=4.0)}
    assert [report.cause for report in conditions.take(11, present | wider)] == ["network:unseen"]
