"""Models that EPANET 2.2 opens and 2.3 does not, and files that are no model."""

import pytest

from monitor.domain.errors import InputError
from monitor.domain.meters import Meter, Quantity
from monitor.network.epanet.toolkit import EN, Project
from monitor.network.opening import open_network

MODEL = """[JUNCTIONS]
J1 10 4
J2 12 6
[RESERVOIRS]
R 20
[PIPES]
P J1 J2 500 150 110
[PUMPS]
PU R J1 HEAD lift
[CURVES]
lift 10 35
[OPTIONS]
Units LPS
[END]
"""


def saved(tmp_path, changes, encoding="utf-8"):
    text = MODEL
    for old, new in changes.items():
        text = text.replace(old, new)
    (path := tmp_path / "model.inp").write_bytes(text.encode(encoding))
    return path


def first_head(path):
    project = Project(path)
    project("initH", 0)
    project("runH")
    return project.nodes(EN.EN_HEAD)[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"HEAD lift": "35 10"},
        {"HEAD lift": "50 35 10 12 18 ; shut-off, design, most"},
        {"[OPTIONS]": "[TAGS]\nNODE gone north\nLINK P\n[OPTIONS]"},
        {"lift 10 35": "lift 10 35\neta 20 70\neta 5 50\n[ENERGY]\nPump PU Efficiency eta"},
        {"150 110": "150 0", "Units LPS": "Units LPS\nHeadloss D-W"},
        {"J1 10 4": "J1 10 4 ;" + "é" * 700},
    ],
    ids=["design point", "three points", "stale tags", "unsorted curve", "smooth pipe", "long comment"],
)
def test_the_pump_lifts_its_design_flow_by_its_design_head(tmp_path, changes):
    assert first_head(saved(tmp_path, changes, "cp1252")) == pytest.approx(55, abs=0.01)


def test_a_pump_with_one_number_has_that_power(tmp_path):
    old, new = (first_head(saved(tmp_path, {"HEAD lift": rating})) for rating in ("4", "POWER 4"))
    assert old == new > 40


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_ids_that_are_too_long_only_in_utf_8(tmp_path, encoding):
    node, link = "Überlauf_Höhenbehälter_Süd_Tür", "Fülleitung_Höhenbehälter_Süd_ö"
    changes = {"J2": node, "P J1": f"{link} J1"}
    model = open_network(
        saved(tmp_path, changes, encoding), [Meter("P", Quantity.PRESSURE, element=node)]
    ).model
    assert (model.nodes[1], model.links[0]) == (node, link)
    with pytest.raises(InputError, match=f":7: .*illegal numeric value x .*{link} J1 {node}"):
        Project(saved(tmp_path, changes | {"500": "x"}, encoding))


@pytest.mark.parametrize(
    ("name", "page"), [("Узел2", "cp1251"), ("Węzeł", "cp1250"), ("节点", "gbk"), ("あ２", "cp932")]
)
def test_another_code_page_is_named_as_the_cause(tmp_path, name, page):
    with pytest.raises(InputError, match="another code page: save it as UTF-8"):
        open_network(saved(tmp_path, {"J2": name}, page), [Meter("P", Quantity.PRESSURE, element=name)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x06\x09<EPANET2>\x03\x28\x4e\x02\x00", r"\.net project"),
        (b"SQLite format 3\0", "not an EPANET model"),
    ],
)
def test_a_project_file_is_told_from_a_model(tmp_path, content, message):
    (path := tmp_path / "zone.inp").write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.* Export"):
        Project(path)
