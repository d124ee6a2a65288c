"""Links that operators say are shut or open, whatever the model and the meters say."""

from bisect import insort
from dataclasses import replace
from operator import attrgetter

from monitor.domain.actions import Action, Outcome, Statement, Verb
from monitor.domain.saved import Saved
from monitor.domain.state import Layout
from monitor.domain.times import format_local

MOST_STATEMENTS = 10_000
_OPENED = {Verb.SHUT: False, Verb.OPEN: True, Verb.RELEASE: None}


class StatedLinks:
    def __init__(self, layout: Layout, saved: Saved, zone: str) -> None:
        """What was said of a link that the model no longer has is dropped."""
        self._kinds, self._zone = dict(zip(layout.links, layout.link_kinds, strict=True)), zone
        self._statements = [
            Statement(each["link"], each["opened"], each["start"], each["by"], each["note"])
            for each in saved.get("statements", [])
            if self._kinds.get(each["link"], "cv") != "cv"
        ]

    def save(self) -> Saved:
        return {
            "statements": [
                {
                    "link": each.link,
                    "opened": each.opened,
                    "start": each.start,
                    "by": each.by,
                    "note": each.note,
                }
                for each in self._statements
            ]
        }

    def at(self, time: int) -> dict[str, Statement]:
        """Those in force."""
        latest = {each.link: each for each in self._statements if each.start <= time}
        return {link: each for link, each in latest.items() if each.opened is not None}

    def standing(self, time: int) -> tuple[Statement, ...]:
        """Those in force at a row's time, and those to come."""
        return (*self.at(time).values(), *(each for each in self._statements if each.start > time))

    def state(self, action: Action, now: int | None, latest_row: int | None) -> Outcome:
        """It takes the place of whatever was said of that link for later times."""
        link, start = action.target, (now or 0) if action.start is None else action.start
        if problem := self._problem(action):
            return Outcome(action, problem)
        kept = self._statements if latest_row is None else self.standing(latest_row)
        self._statements = [each for each in kept if each.link != link or each.start < start]
        insort(
            self._statements,
            Statement(link, _OPENED[action.verb], start, action.by, action.note),
            key=attrgetter("start"),
        )
        status = {Verb.SHUT: "is shut", Verb.OPEN: "is open", Verb.RELEASE: "follows the model again"}[
            action.verb
        ]
        since = f" from {format_local(start, self._zone)}" if start else ""
        return Outcome(replace(action, start=start), summary=f"Link {link} {status}{since}.")

    def _problem(self, action: Action) -> str:
        link = action.target
        if not self._kinds:
            return "this site has no EPANET model, so it has no links: give it a `network.inp`"
        if link not in self._kinds:
            alike = next((name for name in self._kinds if name.casefold() == link.casefold()), None)
            return f"the model has no link {link!r}: " + (
                f"did you mean {alike!r}?" if alike else "give its id as the model has it"
            )
        if self._kinds[link] == "cv":
            return f"{link} has a check valve, whose status EPANET cannot set: name a pipe in line with it"
        if action.verb is Verb.RELEASE and all(each.link != link for each in self._statements):
            return f"nothing has been stated of {link}"
        if len(self._statements) >= MOST_STATEMENTS and action.verb is not Verb.RELEASE:
            return f"there are already {MOST_STATEMENTS:,} statements: release some first"
        return ""
