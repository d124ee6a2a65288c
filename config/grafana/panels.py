"""The kinds of panel and variable that the dashboards are made of."""

import re
from string import ascii_uppercase

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    timeseries,
)
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

SOURCE = models.DataSourceRef("prometheus", "${datasource}")
_UNKNOWN = "gray"


def scoped(expression):
    """Confines each selector in it to the chosen site. In backticks, a name needs no escaping."""
    site = 'job="$job", instance=`${instance:raw}`'
    expression = re.sub(r"(?<!\$)\{", "{" + site + ", ", expression)
    return re.sub(r'(?<!")\b((?:mainswatch|process)_\w+)\b(?!\{)', r"\1{" + site + "}", expression)


def merged(expression):
    """One series for a redundant pair, whose results would otherwise be drawn twice and counted double."""
    selector = r"(?:mainswatch_\w+)?\{(?:[^{}]|\$\{[^}]*\})*\}"
    return re.sub(selector, r"max without (replica) (\g<0>)", expression)


def board(name, title, question, *variables):
    sources = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    built = (
        dashboard.Dashboard(f"mainswatch: {title}")
        .uid(f"mainswatch-{name}")
        .description(question)
        .tags(["mainswatch"])
        .time("now-24h", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(
            dashboard.DashboardLink("mainswatch")
            .type(models.DashboardLinkType.DASHBOARDS)
            .tags(["mainswatch"])
            .include_vars(True)
            .keep_time(True)
        )
        .with_variable(sources)
        .with_variable(_variable("job", "Job", "mainswatch_build_info", "job"))
        .with_variable(_variable("instance", "Site", 'mainswatch_build_info{job="$job"}', "instance"))
    )
    for variable in variables:
        built.with_variable(variable)
    return built


def picker(name, title, series, label):
    return _variable(name, title, scoped(series), label)


def _variable(name, title, series, label):
    return (
        dashboard.QueryVariable(name)
        .label(title)
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def _panel(panel, title, description, unit, queries, width, height, instant=False):
    panel.title(title).description(description).unit(unit).datasource(SOURCE).span(width).height(height)
    for letter, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().expr(scoped(expression)).legend_format(legend).ref_id(letter)
        panel.with_target(query.instant() if instant else query.range())
    return panel.no_value("unknown")


def _steps(first, *steps):
    """A colour, then pairs of a value and the colour from there up."""
    marks = [models.Threshold(None, first), *(models.Threshold(value, colour) for value, colour in steps)]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(marks)


def _words(no, yes):
    results = {"0": models.ValueMappingResult(no, "red"), "1": models.ValueMappingResult(yes, "green")}
    return [models.ValueMap(results)]


def _latest():
    return common.ReduceDataOptions().calcs(["last"])


def number(title, description, unit, expression, *steps, width=4):
    """It asks for the value now, and is grey with none, so that a dead monitor does not stay green."""
    panel = _panel(stat.Panel(), title, description, unit, {title: expression}, width, 4, instant=True)
    colours = _steps(_UNKNOWN, *(steps or [(0, "text")]))
    return panel.thresholds(colours).reduce_options(_latest()).graph_mode(styles.BigValueGraphMode.NONE)


def switch(title, description, expression, no, yes):
    return number(title, description, "none", expression).mappings(_words(no, yes))


def bars(title, description, unit, label, expression):
    """A bar for each value of the label. A lone bar shows no name unless it is given a display name."""
    queries = {"{{" + label + "}}": expression}
    panel = _panel(bargauge.Panel(), title, description, unit, queries, 12, 8, instant=True)
    panel.orientation(styles.VizOrientation.HORIZONTAL).reduce_options(_latest())
    return panel.thresholds(_steps("blue")).min(0).display_name("${__field.labels." + label + "}")


def states(title, description, queries, no, yes, width=12):
    panel = _panel(statetimeline.Panel(), title, description, "none", queries, width, 8)
    return panel.mappings(_words(no, yes)).thresholds(_steps(_UNKNOWN))


def lines(title, description, unit, queries, width=12, limit=None):
    panel = _panel(timeseries.Panel(), title, description, unit, queries, width, 8)
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    panel.legend(legend.display_mode(styles.LegendDisplayMode.LIST))
    if limit is not None:
        style = common.GraphThresholdsStyleConfig().mode(styles.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_steps("green", (limit, "red"))).thresholds_style(style)
    return panel


def band(title, description, unit, queries):
    """Shades between the queries called `lower` and `upper`."""
    panel, setting = lines(title, description, unit, queries), models.DynamicConfigValue
    blue = setting("color", {"mode": "fixed", "fixedColor": "blue"})
    edge = [blue, setting("custom.lineWidth", 0)]
    shade = [setting("custom.fillBelowTo", "lower"), setting("custom.fillOpacity", 20)]
    panel.override_by_name("reading", [setting("color", {"mode": "fixed", "fixedColor": "orange"})])
    return (
        panel.override_by_name("estimate", [blue])
        .override_by_name("lower", edge)
        .override_by_name("upper", edge + shade)
    )
