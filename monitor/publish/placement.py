"""Where to put new meters, as a CSV file and a page."""

import csv
from collections.abc import Sequence
from pathlib import Path

from monitor.domain.meters import Meter, Quantity
from monitor.domain.state import Layout
from monitor.domain.wording import amount
from monitor.network.estimation.parity import Z95
from monitor.network.placement.choice import Choice, Placement
from monitor.publish.charts.document import MAP_SCRIPTS, REPORT, Document
from monitor.publish.charts.network import can_be_drawn, geometry
from monitor.publish.files import drafts_for
from monitor.tables.formulas import as_text
from monitor.tables.names import counted

NAMES = ("placement.csv", REPORT)
_WORTHWHILE = 0.01  # of the bound
_REPORT = Document("placement", (*MAP_SCRIPTS, "charts/plot", "reports/placement"))


def write_placement(
    placement: Placement, meters: Sequence[Meter], title: str, folder: Path
) -> tuple[Path, Path]:
    lines, page = (folder / name for name in NAMES)
    with drafts_for(folder) as drafts:
        _write_lines(placement, drafts / lines.name)
        _write_report(placement, meters, title, drafts)
    return lines, page


def advice(placement: Placement) -> list[str]:
    """Each recommended meter and what it buys, in plain words."""
    sentences = []
    for each in placement.best:
        start, end = _ends(placement.layout, each)
        meter = (
            f"A flow meter on {each.element}, between {start} and {end},"
            if start
            else f"A pressure logger at {each.element}"
        )
        gain = 1 - each.rms_after / each.rms_before
        if gain < _WORTHWHILE:
            sentences.append(
                f"{meter} adds little: it narrows the typical bound on a pressure by under {_WORTHWHILE:.0%}."
            )
        else:
            bounds = f"from {bound(each.rms_before)} to {bound(each.rms_after)}"
            sentences.append(f"{meter} narrows the typical bound on a pressure by {gain:.0%}, {bounds}.")
    return sentences


def bound(rms: float) -> str:
    return f"±{amount(Z95 * rms, 'm')}"


def _ends(layout: Layout, choice: Choice) -> tuple[str, str]:
    """Empty for a node."""
    if choice.quantity is not Quantity.FLOW:
        return "", ""
    start, end = layout.link_ends[layout.links.index(choice.element)]
    return layout.nodes[start], layout.nodes[end]


def _write_lines(placement: Placement, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("rank", "element", "quantity", "rms_before", "rms_after", "from", "to"))
        writer.writerows(
            (
                rank,
                as_text(each.element),
                each.quantity,
                f"{each.rms_before:.6g}",
                f"{each.rms_after:.6g}",
                *map(as_text, _ends(placement.layout, each)),
            )
            for rank, each in enumerate(placement.best, 1)
        )


def _write_report(placement: Placement, meters: Sequence[Meter], title: str, folder: Path) -> None:
    layout, mapped = placement.layout, can_be_drawn(placement.layout)
    rules = [
        ("Greatest fall in variance", placement.by_variance),
        ("Weakest direction", placement.by_direction),
    ]
    rules.sort(key=lambda rule: rule[1] is not placement.best)
    data = {
        "map": geometry(layout, meters) if mapped else None,
        "proposals": placement.best,
        "rules": [
            {"name": name, "rms": [choices[0].rms_before, *(choice.rms_after for choice in choices)]}
            for name, choices in rules
        ],
    }
    _REPORT.write(
        folder,
        data,
        title=title,
        rules=rules,
        advice=advice(placement),
        bound=bound,
        mapped=mapped,
        added=counted(len(placement.best), "new meter"),
        present=counted(sum(bool(meter.element) for meter in meters), "meter"),
        nodes=counted(len(layout.nodes), "node"),
    )
