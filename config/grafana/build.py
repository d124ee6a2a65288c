"""The dashboards. `python -m config.grafana.build` writes them to dashboards/ beside this file."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from config.grafana.panels import band, bars, board, lines, merged, number, picker, states, switch

FOLDER = Path(__file__).parent / "dashboards"
_METRES, _LITRES = " / 9806.65", " * 1000"  # from Pa and from m³/s
_ROLES = ("reading", "estimate", "lower", "upper")


def _rate(counter):
    return f"rate({counter}[$__rate_interval])"


def _open(title, description, kinds, colour):
    count = f"sum(mainswatch_events_open{{kind{kinds}}})"
    return number(title, description, "none", count, (0, "green"), (1, colour))


def _analysis():
    about = "Unless it runs, nothing is being watched."
    return switch("Analysis", about, "mainswatch_analysis_up", "stopped", "running")


def _lowest_pressure():
    return lines(
        "Lowest pressure in each district",
        "The estimate at the worst-served customer, metered or not. It needs a network model.",
        "lengthm",
        {"{{district}}": "mainswatch_lowest_pressure_estimate_pascals" + _METRES},
    )


def overview():
    return board("overview", "overview", "Is anything wrong with the water or the meters?"), [
        _analysis(),
        switch("Sources", "Whether every source is connected.", "min(mainswatch_source_up)", "down", "up"),
        number(
            "Learned",
            "Until this is 100%, the baseline raises no events.",
            "percentunit",
            "mainswatch_learned_ratio",
            (0, "orange"),
            (1, "green"),
        ),
        _open("Leaks", "Open leak events.", '="leak"', "red"),
        _open("Silent meters", "Open no_data events. One may cover several meters.", '="no_data"', "orange"),
        _open("Other events", "Wrong meters, and what is not yet explained.", '!~"leak|no_data"', "orange"),
        lines(
            "Open events",
            "By kind. The status page names the meters, and runbooks.md says what to do.",
            "none",
            {"{{kind}}": "mainswatch_events_open"},
        ),
        lines(
            "Outlier score",
            "How unusual the latest row of each of the ten worst groups is. The threshold is 1.",
            "none",
            {"{{group}}": "topk(10, mainswatch_outlier_score)"},
            limit=1,
        ),
        _lowest_pressure(),
        bars(
            "Meters furthest from their estimate",
            "In half-widths of the 95% band. A sound meter is past 1 about one time in twenty.",
            "none",
            "tag",
            f"topk(10, {_misfits()})",
        ),
    ]


def _misfits():
    reading, estimate, _, upper = (
        f'{{__name__=~"{_family("pressure|head|level|flow|demand", r)}"}}' for r in _ROLES
    )
    return f"abs({reading} - {estimate}) / ({upper} - {estimate} > 0)"


def _family(quantities, role):
    return f"mainswatch_({quantities})_{role}.*"


def meters():
    pickers, panels = [], []
    for name, title, quantities, unit, scale in (
        ("pressure", "Pressure", "pressure", "lengthm", _METRES),
        ("flow", "Flow", "flow|demand", "suffix: L/s", _LITRES),
        ("level", "Level or head", "level|head", "lengthm", ""),
        ("other", "Other", "status|speed|setting|other", "none", ""),
    ):
        pickers.append(picker(name, title, f'{{__name__=~"{_family(quantities, "reading")}"}}', "tag"))
        queries = {
            role: f'{{__name__=~"{_family(quantities, role)}", tag=`${{{name}:raw}}`}}{scale}'
            for role in _ROLES
        }
        about = "Its reading, against what the other meters say that it should read, with 95% bounds."
        panels.append(band(f"{title}: ${name}", about, unit, queries))
    return board("meters", "meter detail", "Does this meter read what it should?", *pickers), panels


def districts():
    district = picker("district", "District", "mainswatch_district_known", "district")
    flow = "mainswatch_district_{}_cubic_meters_per_second"
    chosen = flow + "{{district=`${{district:raw}}`}}" + _LITRES
    roles = {"reading": "night_flow"} | {role: f"leakage_{role}" for role in _ROLES[1:]}
    dashboard = board("districts", "districts and leakage", "Where is the water being lost?", district)
    return dashboard.time("now-90d", "now"), [
        _analysis(),
        _open("Leaks", "Open leak events.", '="leak"', "red"),
        number(
            "Lost yesterday",
            "By the districts whose leakage is known.",
            "m3",
            "sum(mainswatch_district_lost_cubic_meters)",
            width=8,
        ),
        number(
            "Districts unknown",
            "Their balance did not close yesterday. The weekly report says why.",
            "none",
            "sum(1 - mainswatch_district_known)",
            (0, "green"),
            (1, "orange"),
            width=8,
        ),
        bars(
            "Leakage that is sure",
            "The lower bound, in the ten districts where it is highest.",
            "suffix: L/s",
            "district",
            f"topk(10, {flow.format('leakage_lower')}){_LITRES}",
        ),
        lines(
            "Leakage above each district's best",
            "The ten highest. The best is the lowest level that a district has held for a fortnight.",
            "suffix: L/s",
            {"{{district}}": f"topk(10, {flow.format('leakage_rise')}){_LITRES}"},
        ),
        band(
            "Leakage: $district",
            "Its estimate and bounds. The reading is its night flow.",
            "suffix: L/s",
            {role: chosen.format(name) for role, name in roles.items()},
        ),
        lines(
            "Balance: $district",
            "Its inlets, less its outlets, its metered customers and its tanks' filling.",
            "suffix: L/s",
            {"daily mean": chosen.format("inflow"), "night flow": chosen.format("night_flow")},
        ),
    ]


def network():
    places = '{__name__=~"mainswatch_(lowest|node)_pressure_estimate_pascals"}'
    district = picker("district", "District", "mainswatch_lowest_pressure_estimate_pascals", "district")
    group = picker("group", "Group", "mainswatch_smallest_eigenvalue", "group")
    chosen = "mainswatch_lowest_pressure_{}_pascals{{district=`${{district:raw}}`}}" + _METRES
    weight = "mainswatch_network_weak_direction_weight"
    question = "What are the unmetered pressures, and how well are they known?"
    return board("network", "network and observability", question, district, group), [
        switch(
            "Estimate",
            "Whether the model has a current estimate. Unknown at a site with no model.",
            "mainswatch_network_estimate_up",
            "withdrawn",
            "current",
        ),
        number(
            "Unobservable",
            "Nodes that have no estimate.",
            "none",
            "mainswatch_network_unobservable",
            (0, "green"),
            (1, "orange"),
        ),
        number(
            "Set aside",
            "Meters that the fit leaves out as wrong.",
            "none",
            "sum(mainswatch_meter_set_aside)",
            (0, "green"),
            (1, "orange"),
        ),
        number(
            "Not cross-checked",
            "Meters in which only a huge error would show.",
            "none",
            "sum(1 - mainswatch_meter_cross_checkable)",
        ),
        number(
            "Largest deviation",
            "The standard deviation of heads along the least known direction.",
            "lengthm",
            "mainswatch_network_largest_deviation",
        ),
        number(
            "Smallest eigenvalue",
            "Of the measurement matrix with unit rows. 1 is ideal; near 0, some meters repeat each other.",
            "sci",
            "mainswatch_network_smallest_eigenvalue",
        ),
        lines(
            "Estimated pressures",
            "Each district's lowest, and each node that `network.nodes` names.",
            "lengthm",
            {"{{district}}{{node}}": places + _METRES},
        ),
        band(
            "Lowest pressure: $district",
            "At the district's worst-served customer, with 95% bounds.",
            "lengthm",
            {role: chosen.format(role) for role in _ROLES[1:]},
        ),
        lines(
            "Misfit",
            "Chi-squared for each meter in use. Near 1 or below, the model explains the readings.",
            "none",
            {"misfit": "mainswatch_network_chi_squared / (mainswatch_network_degrees_of_freedom > 0)"},
        ),
        bars(
            "Least known nodes",
            "Their shares of the least known direction. A new logger would help most near them.",
            "percentunit",
            "element",
            f'topk(10, {weight}{{matrix="posterior"}})',
        ),
        lines(
            "Smallest eigenvalue of each baseline",
            "The smaller it is, the more tightly the group's meters check each other.",
            "sci",
            {"{{group}}": "mainswatch_smallest_eigenvalue"},
        ),
        bars(
            "Weakest direction: $group",
            "Each meter's share of the tightest relation in the group.",
            "percentunit",
            "tag",
            "topk(10, mainswatch_weak_direction_weight{group=`${group:raw}`})",
        ),
    ]


def health():
    return board("health", "monitor health", "Can the monitor itself be trusted?"), [
        _analysis(),
        number(
            "Last analysis",
            "The time since a cycle succeeded.",
            "s",
            "clamp_min(time() - mainswatch_analysis_timestamp_seconds, 0)",
            (0, "green"),
            (120, "red"),
        ),
        switch("Journal", "Whether readings can be stored.", "mainswatch_journal_up", "failing", "writing"),
        switch(
            "Config",
            "Whether the last reload was accepted.",
            "mainswatch_config_last_reload_successful",
            "refused",
            "loaded",
        ),
        switch(
            "Alerts' broker",
            "The link for MQTT alerts. Unknown where there is none.",
            "mainswatch_alerts_broker_up",
            "down",
            "up",
        ),
        number(
            "Disk free",
            "On the disk that holds the state.",
            "decbytes",
            "mainswatch_store_disk_free_bytes",
            (0, "red"),
            (1e9, "green"),
        ),
        states("Sources", "Each source's link.", {"{{source}}": "mainswatch_source_up"}, "down", "up"),
        lines(
            "Readings",
            "Passed on for analysis, by source.",
            "suffix: /s",
            {"{{source}}": _rate("mainswatch_readings_total")},
        ),
        lines(
            "Rejected readings",
            "By reason. The log names the addresses.",
            "suffix: /s",
            {"{{reason}}": f"sum without (source) ({_rate('mainswatch_readings_rejected_total')})"},
        ),
        lines(
            "Load",
            "The share of the time that the analysis is busy, and the main process's share of a core.",
            "percentunit",
            {
                "analysis": _rate("mainswatch_analysis_busy_seconds_total"),
                "main process": _rate("process_cpu_seconds_total"),
            },
            limit=0.9,
        ),
        lines(
            "Trouble",
            "Failed cycles, failed reads and writes of the journal, and alerts that wait for their broker.",
            "none",
            {
                "analysis failures": "increase(mainswatch_analysis_failures_total[$__rate_interval])",
                "journal failures": "increase(mainswatch_journal_failures_total[$__rate_interval])",
                "alerts waiting": "mainswatch_alerts_backlog",
            },
        ),
        lines(
            "Size",
            "The stored files, and the main process's memory.",
            "bytes",
            {"{{file}}": "mainswatch_store_size_bytes", "memory": "process_resident_memory_bytes"},
        ),
    ]


def dashboards():
    """The JSON of each, by its file's name."""
    texts = {}
    for build in (overview, meters, districts, network, health):
        dashboard, panels = build()
        for place, panel in enumerate(panels, 1):
            for query in panel.build().targets:
                if build is health:  # each of a pair has its own
                    query.legend_format += " {{replica}}"
                else:
                    query.expr = merged(query.expr)
            dashboard.with_panel(panel.id(place))
        texts[f"{build.__name__}.json"] = (
            JSONEncoder(sort_keys=True, indent=2).encode(dashboard.build()) + "\n"
        )
    return texts


if __name__ == "__main__":
    for name, text in dashboards().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
