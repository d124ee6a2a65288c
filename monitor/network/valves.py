"""Where a network can be shut: at its model's valves, and on the pipes that a table says have one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.network.epanet.model import Link, Model
from monitor.tables.formulas import unguarded
from monitor.tables.names import fold, suggest

_PIPE, _NODE, _NAME = ("pipe", "link", "element"), ("node",), ("valve", "name", "id")


class Valve(NamedTuple):
    name: str
    link: int
    node: int | None = None  # the end that it stands at, if that is known


def find_valves(model: Model, table: Path | None) -> list[Valve]:
    """Where there is any valve, pumps count too, since a station can be shut."""
    listed = _read_valves(table, model) if table else []
    if not listed and not (~model.pipe & ~model.are(Link.PUMP)).any():
        return []
    return listed + [Valve(model.links[link], link) for link in np.flatnonzero(~model.pipe).tolist()]


def _read_valves(path: Path, model: Model) -> list[Valve]:
    from monitor.tables import read_table  # it brings polars, which the analysis does not otherwise need

    table = read_table(path, headings=(*_PIPE, *_NODE, *_NAME))
    headings = [fold(name) for name in table.names]
    if not set(_PIPE) & set(headings):
        raise table.error("there is no `pipe` column: list the ids of the pipes that have a valve under it")

    def cells(names: tuple[str, ...]) -> list[str]:
        name = next((name for name in names if name in headings), None)
        if name is None:
            return [""] * len(table.lines)
        if headings.count(name) > 1:
            raise table.error(f"two columns are called `{name}`: remove or rename one")
        return [unguarded(cell) for cell in table.text(headings.index(name)).fill_null("").to_list()]

    links, valves = {name: link for link, name in enumerate(model.links)}, []
    for row, (pipe, node, name) in enumerate(zip(cells(_PIPE), cells(_NODE), cells(_NAME), strict=True)):
        if pipe not in links:
            if fold(pipe) in _PIPE or not (pipe or node or name):
                continue
            raise table.error(f"the model has no pipe {pipe!r}: {suggest(pipe, links)}", row)
        link = links[pipe]
        ends = {model.nodes[end]: int(end) for end in (model.start[link], model.end[link])}
        if node and node not in ends:
            raise table.error(
                f"{node!r} is not an end of {pipe!r}: write {' or '.join(ends)}, or nothing", row
            )
        valves.append(Valve(name or pipe, link, ends.get(node)))
    if not valves:
        raise table.error("the table lists no pipes: add a row for each valve")
    return valves
