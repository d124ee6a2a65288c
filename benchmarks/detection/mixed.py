"""python -m benchmarks.detection.mixed [--count N] [--held-out] [--model with|without] [--verbose]

Scenario N of a run is on the networks in turn, and has the seed `--seed` + N. To see one again, give
its network, its seed, `--model` and `--count 1`.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from threadpoolctl import threadpool_limits

from benchmarks.detection.networks import STEP
from benchmarks.detection.runs import METER_KINDS, describe
from benchmarks.detection.scenarios import Cause, Trial, run_scenario
from monitor.domain.findings import Event, Kind
from simulators.leaks import Leak

DEVELOPMENT = ("town-1-30-300", "town-2-22-150", "town-3-60-600", "l-town", "c-town")
HELD_OUT = ("town-104-30-300", "town-105-26-200", "town-106-56-500", "modena", "uk-style")
_HELD_OUT_SEED = 500_000
_ROWS, _SURE = 3, 0.8

Marks = Mapping[str, Sequence[bool]]  # for each figure, whether each of its cases went well


def owner(event: Event, causes: Sequence[Cause]) -> Cause | None:
    """The cause that an event most nearly describes, of those that had begun."""
    found = event.finding

    def likeness(cause: Cause) -> tuple[bool, ...]:
        both_leaks = found.kind is Kind.LEAK and cause.kind is Kind.LEAK
        shared = not set(cause.meters).isdisjoint(found.meters)
        return cause.is_named_by(found), both_leaks, cause.is_placed_by(found), shared

    begun = [cause for cause in causes if cause.incident.start <= event.raised and any(likeness(cause))]
    return max(begun, key=lambda cause: (likeness(cause), -abs(cause.start - found.start)), default=None)


def mark(trial: Trial) -> Marks:
    """A cause is timed by its first event, and one with no event misses its onset and its end."""
    causes, events = trial.causes, trial.events
    if any(cause.kind is Kind.LEAK for cause in causes):  # what a leak does to customers is said apart
        events = [event for event in events if event.finding.kind is not Kind.LOW_PRESSURE]
    own = [[event for event in events if owner(event, causes) is cause] for cause in causes]
    pairs = list(zip(causes, own, strict=True))
    faulty = {tag for cause in causes if cause.kind is not Kind.LEAK for tag in cause.meters}

    def blames(event: Event) -> bool:
        return event.finding.kind in METER_KINDS and event.finding.meters[0] not in faulty

    def near(estimate: int | None, truth: int) -> bool:
        return estimate is not None and abs(estimate - truth) <= _ROWS * STEP

    return {
        "scenarios with one event a cause and no other": [
            len(events) == len(causes) and all(len(its) == 1 for its in own)
        ],
        "causes with one event": [len(its) == 1 for its in own],
        "causes named rightly": [any(c.is_named_by(e.finding) for e in its) for c, its in pairs],
        "scenarios that blame no sound meter": [not any(map(blames, events))],
        "nor did in any revision": [not any(map(blames, trial.changes))],
        "abrupt onsets within three rows": [
            bool(its) and near(its[0].finding.start, c.start) for c, its in pairs if c.kind is not Kind.DRIFT
        ],
        "ends within three rows": [
            bool(its) and near(its[0].finding.end, c.end) for c, its in pairs if c.end
        ],
        "lasting causes still open": [any(e.cleared is None for e in its) for c, its in pairs if not c.end],
        "right at confidence 0.8 or more": [
            (cause := owner(event, causes)) is not None and cause.is_named_by(event.finding)
            for event in events
            if (event.finding.confidence or 0.0) >= _SURE
        ],
    }


def account(trial: Trial) -> Iterator[str]:
    """An event's start and raising are in rows from its cause's start, and the rest from its end."""
    origin = trial.causes[0].start

    def rows(time: int, since: int = origin) -> str:
        return f"{(time - since) / STEP:+.0f}"

    for cause in trial.causes:
        incident, start, end = cause.incident, cause.start, cause.end
        size = "" if incident.size is None else f", size {incident.size:.5g}"
        node = f" at {incident.node}" if isinstance(incident, Leak) else ""
        span = f"rows {rows(start)} to {rows(end) if end else 'the last'}"
        yield f"  {cause.kind} {' '.join(cause.meters)}{node}{size}, {span}"
        for event in trial.events:
            if owner(event, trial.causes) is cause:
                yield f"      {describe(event, lambda t: rows(t, start), lambda t: rows(t, end or start))}"  # noqa: B023
    for event in trial.events:
        if owner(event, trial.causes) is None:
            yield f"  no cause:\n      {describe(event, rows, rows)}"


def in_short(count: int) -> str:
    """The first scenarios for development, with no model."""
    marks = [mark(run_scenario(DEVELOPMENT[seed % len(DEVELOPMENT)], seed, False)) for seed in range(count)]
    return f"{sum(all(map(all, each.values())) for each in marks)} of {count} faultless"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held-out", action="store_true", help="other seeds, on other networks")
    parser.add_argument("--networks", nargs="+", help="such as l-town, or town-SEED-METERS-NODES")
    parser.add_argument("--model", choices=("with", "without"), help="half of each by default")
    parser.add_argument("--verbose", action="store_true", help="show the scenarios that went wrong")
    options = parser.parse_args()
    names = options.networks or (HELD_OUT if options.held_out else DEVELOPMENT)
    figures: dict[str, dict[str, list[bool]]] = defaultdict(lambda: {"with": [], "without": []})
    for number in range(options.count):
        turn, at = divmod(number, len(names))
        model = options.model or ("without", "with")[(turn + at) % 2]
        seed = options.seed + number + _HELD_OUT_SEED * options.held_out
        trial = run_scenario(names[at], seed, model == "with")
        marks = mark(trial)
        for name, cases in marks.items():
            figures[name][model] += cases
        if options.verbose and (missed := [name for name, cases in marks.items() if not all(cases)]):
            title = f"--networks {names[at]} --seed {seed} --model {model}: misses {'; '.join(missed)}"
            print(title, *account(trial), sep="\n", flush=True)
    print("| | all | with the model | without |\n|---|---|---|---|")
    for name, by in figures.items():
        print(f"| {name} | {' | '.join(map(_share, (by['with'] + by['without'], *by.values())))} |")


def _share(cases: Sequence[bool]) -> str:
    return f"{sum(cases) / len(cases):.1%} of {len(cases)}" if cases else "none"


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
