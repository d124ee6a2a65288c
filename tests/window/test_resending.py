"""A device sends last week's readings again. They hold a fault that has long cleared."""

from dataclasses import replace

import pytest

from monitor.domain.inputs import Tick
from monitor.domain.saved import nest
from monitor.domain.settings import Clock
from monitor.window.builder import learned_until
from tests.engine.test_late import ROWS, SETTINGS, SITE, F, L, P, Run, time_of
from tests.feeding import START, connected, readings

NOW, WEEK = 10 * ROWS + 5, 7 * ROWS
RESENDS = {
    "at once": lambda since: range(NOW - WEEK, NOW) if since == 0 else [],
    "in pieces": lambda since: range(NOW - WEEK, NOW)[48 * since : 48 * (since + 1)],
    "a week behind": lambda since: [NOW - WEEK + since][: since < 14],
}


@pytest.fixture(scope="module", params=list(Clock))
def learned(request):
    run = Run(SITE, replace(SETTINGS, clock=request.param))
    run.values[7 * ROWS : 7 * ROWS + 20, P] += 2
    assert run.until(NOW - 5, lambda row: [row]).events
    assert not run.engine.snapshot().events
    return run


@pytest.mark.parametrize("from_files", [False, True])
@pytest.mark.parametrize("keeps_reporting", [True, False])
@pytest.mark.parametrize("resend", RESENDS)
def test_nothing_is_judged_again_and_the_meters_stay_live(learned, resend, keeps_reporting, from_files):
    saved, wall = learned.engine.save(), learned.settings.clock is Clock.WALL
    if from_files:
        saved = {key: value for key, value in saved.items() if not key.startswith("window/")}
        saved |= nest("window", learned_until(time_of(learned.row - 1)))
    run, values = learned.restarted(saved), learned.values
    run.step(*connected(time=time_of(run.row) if wall else START + run.row))
    for row in range(run.row, NOW + 30):
        tick, old = (
            Tick(time_of(row) if wall else START + row),
            RESENDS[resend](row - NOW) if row >= NOW else [],
        )
        if old:
            run.step(tick, readings([(m, time_of(at), values[at, m]) for at in old for m in (F, P)]))
        live = (F, P, L) if keeps_reporting or not old else (L,)
        run.step(tick, readings([(m, time_of(row), values[row, m]) for m in live]))
    snapshot, silent = run.engine.snapshot(), not keeps_reporting and resend != "at once"
    assert [event.finding.kind for event in run.events] == ["no_data"] * silent
    assert (snapshot.late, snapshot.events) == ((), ())
