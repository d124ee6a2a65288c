"""EPANET runs a corrected file as it runs the model that was edited by hand."""

import gzip

import numpy as np
import pytest

from benchmarks.network_truth import Truth
from monitor.domain.corrections import Corrected, Correction
from monitor.network.epanet.correcting import corrected
from tests.network.towns import HILL, VARIANTS, vary

SPARE = {"PU D H1 HEAD lift": "PU D H1 HEAD lift\nP2 D H1 HEAD lift"}
BYPASS = {"PRV 30 0": "PRV 30 0\nX A F 100 FCV 2 0"}
SCHEDULE = "[CONTROLS]\nLINK PRV {} AT TIME 1\n"
SCHEDULE += "[RULES]\nRULE 1\nIF VALVE PRV SETTING = {}\nTHEN VALVE PRV SETTING IS {}\n"
IN_FEET = {"Units LPS": "Units GPM"}


def fix(kind, elements, was, now):
    return Correction(Corrected(kind), tuple(elements.split()), was, now, now, now, "", 1.0, "")


def states(path):
    return np.array([np.r_[moment.head, 1000 * moment.flow] for moment in Truth(path).run(4)])


@pytest.mark.parametrize(
    ("drawn", "corrections", "by_hand", "edits"),
    [
        ({}, [fix("status", "BE BC", 1, 0)], {"BE B E 400 150 100": "BE B E 400 150 100 0 Closed"}, 1),
        ({"400 150 100": "400 150 100 CLOSED"}, [fix("status", "BE", 0, 1)], {" CLOSED": ""}, 1),
        ({"[END]": "[STATUS]\nBE Closed\n[END]"}, [fix("status", "BE", 0, 1)], {"BE Closed": ""}, 2),
        ({"[END]": "[STATUS]\nBC BE Closed\n[END]"}, [fix("status", "BE", 0, 1)], {"BC BE": "BC"}, 2),
        (
            SPARE | {"[TITLE]": "[STATUS]\n[TITLE]"},
            [fix("status", "P2", 1, 0)],
            {"[END]": "[STATUS]\nP2 Closed"},
            2,
        ),
        (BYPASS | {"[END]": "[STATUS]\nX Closed\n[END]"}, [fix("status", "X", 0, 1)], {"X Closed": ""}, 1),
        (BYPASS | {"[END]": ""}, [fix("status", "X", 1, 0)], {"H-W": "H-W\n[STATUS]\nX Closed"}, 2),
        (BYPASS | {"LPS": "CMH"}, [fix("setting", "X", 2 / 3.6, 1)], {"FCV 2": "FCV 3.6"}, 1),
        (VARIANTS["brine"], [fix("setting", "PRV", 25.5, 24)], {"PRV 300": "PRV 282.357"}, 1),
        (
            IN_FEET | {"R 70": "R 170", "T 52": "T 152"},
            [fix("setting", "PRV", 21.1, 20.1)],
            {"PRV 30": "PRV 28.5784"},
            1,
        ),
        (
            {"[END]": SCHEDULE.format(20, 20, 25)},
            [fix("setting", "PRV", 30, 31.5)],
            {"PRV 30": "PRV 31.5", SCHEDULE.format(20, 20, 25): SCHEDULE.format(21.5, 21.5, 26.5)},
            4,
        ),
        (IN_FEET, [fix("source_head", "R", 21.336, 21.6408)], {"R 70": "R 71"}, 1),
        (VARIANTS["head pattern"], [fix("source_head", "R", 70, 72)], {"R 70": "R 72"}, 1),
        ({}, [fix("pump", "PU", 1, 0.81)], {"HEAD lift": "HEAD lift SPEED 0.9"}, 1),
        (SPARE, [fix("pump", "P2", 1, 0.9604)], {"P2 D H1 HEAD lift": "P2 D H1 HEAD lift SPEED 0.98"}, 2),
        (VARIANTS["power"], [fix("pump", "PU", 1, 0.81)], {"POWER 2": "POWER 2 SPEED 0.9"}, 1),
        (
            {},
            [fix("roughness", "", 1, 0.9), fix("roughness", "RA", 1, 0.5)],
            {"250 120": "250 54", " 120\n": " 108\n", " 110\n": " 99\n", " 100\n": " 90\n"},
            13,
        ),
        (VARIANTS["categories"], [fix("demand", "", 1, 1.1)], {"Multiplier 1.3": "Multiplier 1.43"}, 1),
        (
            VARIANTS["categories"],
            [fix("demand", "A B D", 1, 2)],
            {"B 2 day\nB 3": "B 4 day\nB 6", "D 19 7": "D 19 14"},
            3,
        ),
        (
            {"LPS": "CMH"},
            [fix("leak", "B C", 0, 1), fix("demand", "", 1, 1.2)],
            {"[END]": "[OPTIONS]\nDemand Multiplier 1.2\n[PATTERNS]\none 1\n[DEMANDS]\nB 6 day\nB 3 one"},
            5,
        ),
    ],
)
def test_each_kind_is_written_in_the_models_own_units(drawn, corrections, by_hand, edits, tmp_path):
    model, file = vary(tmp_path, drawn), tmp_path / "calibrated.inp"
    text = model.read_text()
    for old, new in by_hand.items():
        text = text.replace(old, new)
    (tmp_path / "hand.inp").write_text(text)
    edited = corrected(model, corrections)
    file.write_bytes(edited.content)
    np.testing.assert_allclose(states(file), states(tmp_path / "hand.inp"), rtol=1e-6, atol=1e-3)
    assert not np.allclose(states(file), states(model), rtol=1e-6, atol=1e-3)
    assert len(edited.edits) == edits
    assert all(file.read_text().split("\n")[edit.number - 1] == edit.now for edit in edited.edits)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("saved", "written"), [("utf-8",) * 2, ("cp1252",) * 2, ("utf-8-sig",) * 2, ("utf-16", "utf-8")]
)
def test_all_else_stays_as_it_was_saved(saved, written, ending, tmp_path):
    text = HILL.read_text().replace(
        "BE B E 400 150 100", " Straße  B\tE  400  150  100     0  Open  ;seit 1998 € 100"
    )
    text = (text + "after the end: [PIPES]\nStraße 1 2 3 4 5").replace("\n", ending)
    (model := tmp_path / "town.inp").write_bytes(text.encode(saved))
    assert corrected(model, []).content == text.encode(written)
    content = corrected(model, [fix("roughness", "Straße", 1, 0.875), fix("status", "Straße", 1, 0)]).content
    assert content == text.replace("100     0  Open  ;", "87.5    0  Closed ;").encode(written)


def test_a_byte_order_mark_that_epanet_would_stumble_on_is_dropped(tmp_path):
    text = HILL.read_text().partition("\n\n")[2]
    (model := tmp_path / "town.inp").write_text(text, encoding="utf-8-sig")
    assert corrected(model, []).content == text.encode()


def test_a_packed_model_is_written_plain(tmp_path):
    (model := tmp_path / "town.inp.gz").write_bytes(gzip.compress(HILL.read_bytes()))
    assert corrected(model, []).content == HILL.read_bytes()
