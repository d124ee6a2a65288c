"""An event in a few words, for someone who has not seen the status page."""

from dataclasses import dataclass
from urllib.parse import quote

from monitor.domain.findings import Event, Finding, Kind, Resolution, Severity
from monitor.domain.news import News
from monitor.domain.times import MINUTE, format_local
from monitor.domain.wording import amount, name_some
from monitor.publish.charts.findings import title_of

_LONGEST = 2000  # letters of a summary
_OPENINGS = {News.RAISED: "", News.CHANGED: "Revised. ", News.BACK: "Still open. ", News.CLEARED: "Cleared. "}
_OUTCOMES = {
    Resolution.ENDED: "its cause stopped",
    Resolution.NEW_NORMAL: "it has lasted, and is now taken as normal",
    Resolution.WITHDRAWN: "it was withdrawn, which does not mean that anything was mended",
    Resolution.ACCEPTED: "an operator accepted it as normal",
    Resolution.REPAIRED: "it was repaired",
    Resolution.METER_REPLACED: "the meter was replaced",
}
_TONES = {Severity.INFO: "info", Severity.WARNING: "warning", Severity.CRITICAL: "failure"}


@dataclass(frozen=True, slots=True)
class Notice:
    title: str
    body: str
    tone: str = "info"  # Apprise's type, which chat services show as a colour


def size_of(finding: Finding) -> str:
    return "" if finding.size is None else amount(finding.size, finding.unit)


def place_of(finding: Finding) -> str:
    """Such as `near n705 in Hillside` or `at F2`. Empty where nothing is known of it."""
    district = f"in {name_some([finding.district])}" if finding.district else ""
    if finding.elements and finding.kind in (Kind.VALVE, Kind.PUMP):
        return f"at {name_some(finding.elements[:1])} {district}".strip()
    if finding.elements and (finding.kind is Kind.LEAK or not finding.meters):
        return f"near {name_some(finding.elements[:1])} {district}".strip()
    if finding.kind is Kind.LEAK:
        return district or (f"seen by {name_some(finding.meters, 2)}" if finding.meters else "")
    return f"at {name_some(finding.meters, 2)} {district}".strip() if finding.meters else district


def headline_of(event: Event) -> str:
    """On one line, as it goes into a mail's header."""
    size = size_of(event.finding)
    return " ".join(f"{title_of(event)} {size and f'of {size}'} {place_of(event.finding)}".split())


def link_to(event: Event, url: str) -> str:
    return f"{url.rstrip('/')}/events/{quote(event.id, safe='')}"


def notice_of(event: Event, news: News, site: str, zone: str, url: str) -> Notice:
    """The title and the link come first, since an SMS holds little more."""
    finding, cleared = event.finding, event.cleared is not None

    def when(time: int) -> str:
        return format_local(time - time % MINUTE, zone)

    lines = [link_to(event, url), finding.summary[:_LONGEST]]
    lines.append(f"It began about {when(finding.start)}, and was raised at {when(event.raised)}.")
    if event.cleared is not None:
        why = f": {_OUTCOMES[event.outcome]}" if event.outcome in _OUTCOMES else ""
        lines.append(f"It cleared at {when(event.cleared)}{why}.")
        lines += [f"About {amount(event.lost, 'm3')} of water was lost."] if event.lost else []
    opening, tone = _OPENINGS[news], "success" if cleared else _TONES[finding.severity]
    if cleared and event.outcome is Resolution.WITHDRAWN:  # its cause may well last
        opening, tone = "Withdrawn, not known to be mended. ", "info"
    title = f"{site}: {opening}{headline_of(event)}{'' if cleared else f' ({finding.severity})'}"
    return Notice(title, "\n".join(lines), tone)
