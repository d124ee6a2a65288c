"""A site as it was understood, for a person to check."""

from collections import Counter

from monitor.config.site import Site
from monitor.domain.times import format_duration
from monitor.domain.wording import name_some
from monitor.tables.names import counted


def summarise(site: Site) -> str:
    config, analysis = site.config, site.config.analysis
    durations = {
        "step": analysis.step,
        "learn": analysis.learn,
        "window": analysis.window or 2 * analysis.learn,
        "every": analysis.every,
        "lateness": analysis.lateness,
    }
    timing = ", ".join(f"{key} {format_duration(duration)}" for key, duration in durations.items())
    kinds = Counter(
        f"{meter.quantity} in {meter.unit}" if meter.unit else meter.quantity for meter in site.meters
    )
    groups = Counter(meter.group for meter in site.meters if meter.group)
    named = dict.fromkeys(meter.into for meter in site.meters if meter.into)
    by_source = Counter(meter.source for meter in site.meters)
    network = config.network
    model = network and (network.linear.matrix if network.linear else network.inp)
    alerts = config.alerts.mqtt
    facts = [
        ("site", f"{config.site}, time zone {config.timezone}"),
        ("analysis", f"{timing}, {analysis.clock} clock"),
        ("meters", f"{len(site.meters):,}: " + name_some((f"{n:,} {kind}" for kind, n in kinds.items()), 20)),
        ("groups", name_some((f"{name} ({n:,})" for name, n in groups.items()), 5) or "found from the data"),
        ("districts", name_some(named, 5) or ("from the model" if network and network.inp else "none named")),
        ("holidays", site.settings.holidays or "none"),
        *(
            ("source", f"{source.name}, {source.link.url}, {counted(by_source[source.name], 'meter')}")
            for source in config.sources
        ),
        ("network", model or "none"),
        ("alerts", f"{alerts.url}, topic {alerts.topic}" if alerts else "none"),
        *(
            ("notify", f"channel {name}, from {each.severity} up")
            for name, each in config.alerts.channels.items()
        ),
        ("http", f"{'https' if config.http.tls else 'http'}://{config.http.listen}/"),
        ("state", config.state_dir),
        *(("note", note) for note in site.notes),
    ]
    return "\n".join([f"{site.path} is valid.", *(f"  {name:<9} {fact}" for name, fact in facts)])
