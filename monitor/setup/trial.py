"""What `check --connect` says."""

import asyncio
import logging
from collections.abc import Iterator
from math import isnan

import numpy as np

from monitor.config import Site
from monitor.domain.meters import Quantity
from monitor.domain.settings import Clock
from monitor.domain.state import Estimator
from monitor.domain.times import SECOND, format_duration
from monitor.domain.wording import name_some
from monitor.ingest.inbox import now
from monitor.setup.plausibility import compare
from monitor.setup.sampling import GOOD, Sample, Sampled, sample_site
from monitor.tables.names import counted

_WIDEST = 40  # a longer cell pushes only its own line out


def try_site(site: Site, estimator: Estimator | None, wait: int) -> tuple[list[str], list[str]]:
    """The lines of a report, and the problems that the set-up must mend."""
    logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)  # the report names the cause
    sampled = asyncio.run(sample_site(site, wait / SECOND))
    samples, meters = sampled.samples, site.meters
    good = sum(sample.quality == GOOD for sample in samples.values())
    lines = [
        *_listing(site, sampled),
        "",
        f"{good:,} of {counted(len(meters), 'meter')} gave a good reading.",
    ]
    problems = [f"source {name}: {why}" for name, why in sampled.failures.items()]
    problems += [f"{meters[at].tag}: {samples[at].quality}" for at in sorted(samples) if samples[at].wrong]
    if estimator and estimator.layout.nodes:
        readings = np.array([samples[at].value if at in samples else np.nan for at in range(len(meters))])
        logged = {source.name for source in site.config.sources if source.folder}
        readings[[meter.source in logged for meter in meters]] = np.nan  # they are of another hour
        stamps = [sample.time for sample in samples.values() if sample.time]
        time = max(stamps) if stamps and site.settings.clock is Clock.DATA else now()
        verdict = compare(estimator, meters, readings, time)
        lines.append(f"{counted(verdict.compared, 'reading')} could be compared with the model.")
        if idle := [meter.tag for meter in meters if meter.element and meter.quantity is Quantity.OTHER]:
            lines.append(f"The model cannot use these until they have a quantity: {name_some(idle, 5)}")
        problems += [f"the model gave no estimate: {verdict.failure}"] if verdict.failure else []
        problems += [f"{meters[at].tag} {why}" for at, why in verdict.suspects.items()]
    return lines, problems


def _listing(site: Site, sampled: Sampled) -> Iterator[str]:
    rows, unreached, clock = [("tag", "value", "unit", "age", "quality")], Sample("source down"), now()
    for at, meter in enumerate(site.meters):
        sample = sampled.samples.get(at, unreached)
        value = "-" if isnan(sample.value) else f"{sample.value:.7g}"
        rows.append((meter.tag, value, meter.unit, _age(sample.time, clock), sample.quality))
    tags, values, units, ages = (min(max(len(row[at]) for row in rows), _WIDEST) for at in range(4))
    for tag, value, unit, age, quality in rows:
        yield f"{tag:<{tags}}  {value:>{values}}  {unit:<{units}}  {age:>{ages}}  {quality}"


def _age(time: int | None, clock: int) -> str:
    if time is None:
        return "-"
    age = format_duration(abs(clock - time) // SECOND * SECOND)
    return f"{age} ahead" if time > clock + SECOND else age
