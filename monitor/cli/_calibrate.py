"""What `mainswatch calibrate` does with its options, and what it tells the user."""

from monitor.cli._process import progress_bar
from monitor.cli._replay import Options, prepare, say, stated_links
from monitor.domain.errors import InputError
from monitor.publish.charts.document import REPORT
from monitor.publish.files import spare_inputs
from monitor.publish.reports.calibration import CORRECTIONS, NAMES, verdict
from monitor.runtime.calibration import calibrate

_SHOWN = 10


def calibrate_model(options: Options) -> None:
    history, cast, settings = prepare(options)
    if (model := settings.model) is None or model.linear:
        raise InputError("only an EPANET model can be calibrated: give its .inp file as --network")
    if not model.priors.memory_days:
        raise InputError("`network.priors.memory_days` is 0, which learns nothing: remove it", options.config)
    spare_inputs((*options.files, model.meters_path, model.path), options.out, NAMES)
    stated = stated_links(options, settings)
    with progress_bar("Calibrating") as progress:
        found = calibrate(history, cast, settings, stated, options.out, progress, model.path.name)
    headline, *figures = verdict(found)
    say(headline)
    for correction in found.corrections[:_SHOWN]:
        say(f"  {correction.summary}")
    if len(found.corrections) > _SHOWN:
        say(f"  and {len(found.corrections) - _SHOWN} more in {CORRECTIONS}")
    for line in figures:
        say(line)
    for fault in found.faults:
        say(f"Not reconciled: {fault}")
    for event in found.events:
        say(f"Open at the end, and not written into the model: {event.summary}")
    say(f"The results are in {options.out}. Start with {REPORT}.")
