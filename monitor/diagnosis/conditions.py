"""What is amiss with a model's estimate itself, such as a part that is cut off. No residual shows these."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from monitor.diagnosis.clearing import has_come_back, wait_to_clear
from monitor.diagnosis.tuning import END_ROWS
from monitor.domain.findings import Finding, Kind, Report, Resolution, Severity
from monitor.domain.saved import Saved
from monitor.domain.times import MINUTE

_RAISE_AFTER = 5 * MINUTE  # and `END_ROWS` rows
DRAINED = "network:drained"


@dataclass(slots=True)
class _Condition:
    finding: Finding  # as it was told, or first seen
    turned: int  # when it was first seen or, once told, first missed
    rows: int = 0  # since then
    told: bool = False
    accepted: bool = False


def is_alarm(finding: Finding, kind: Kind) -> bool:
    """The notice of a model's corrections is no alarm: no cause explains it, or takes its place."""
    return finding.kind is kind and finding.severity is not Severity.INFO


class Conditions:
    def __init__(self, saved: Saved) -> None:
        self._standing = {
            each["name"]: _Condition(
                Finding.restore(each["finding"]), each["turned"], each["rows"], each["told"], each["accepted"]
            )
            for each in saved.get("conditions", [])
        }
        self._cleared: dict[str, int] = dict(saved.get("cleared", []))  # when each last did

    def save(self) -> Saved:
        return {
            "conditions": [
                {"name": name, "finding": each.finding.save(), "turned": each.turned, "rows": each.rows}
                | {"told": each.told, "accepted": each.accepted}
                for name, each in self._standing.items()
            ],
            "cleared": [list(each) for each in self._cleared.items()],
        }

    @property
    def told(self) -> set[str]:
        return {name for name, each in self._standing.items() if each.told and not each.accepted}

    def accept(self, name: str, untold: Finding | None = None) -> None:
        """It is raised again if it spreads by half, or ends and returns."""
        if untold:
            if name not in self.told:
                self._standing[name] = _Condition(untold, untold.start, told=True, accepted=True)
            return
        if name in self._standing:
            self._standing[name].accepted = True

    def hand_over(self, kind: Kind) -> str | None:
        """The name of one of this kind that has been told, for the cause that explains it to carry on."""
        name = next((name for name in self.told if is_alarm(self._standing[name].finding, kind)), None)
        if name:
            del self._standing[name]
        return name

    def take(self, time: int, present: Mapping[str, Finding]) -> list[Report]:
        reports = []
        for name, finding in present.items():
            each = self._standing.setdefault(name, _Condition(finding, time))
            each.rows = 0 if each.told else each.rows + 1
            spread = abs((finding.size or 0) - (each.finding.size or 0)) > abs(each.finding.size or 0) / 2
            if spread if each.told else each.rows >= END_ROWS and time - each.turned >= _RAISE_AFTER:
                each.finding = finding if each.accepted else replace(finding, start=each.finding.start)
                each.told, each.accepted, each.rows = True, False, 0
                reports.append(Report(time, name, each.finding))
        for name in [name for name in self._standing if name not in present]:
            each = self._standing[name]
            each.turned, each.rows = each.turned if each.rows else time, each.rows + 1
            # A tank that has emptied will do so again at the next peak, unless something has been done.
            wait = wait_to_clear(
                name == DRAINED or has_come_back(each.finding.start, self._cleared.get(name))
            )
            if not each.told:
                del self._standing[name]
            elif each.rows >= END_ROWS and time - each.turned >= wait:
                del self._standing[name]
                self._cleared[name] = time
                reports.append(Report(time, name, replace(each.finding, end=each.turned), Resolution.ENDED))
        return reports
