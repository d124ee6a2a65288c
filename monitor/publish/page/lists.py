"""What the history and the audit trail show. They need no script."""

from urllib.parse import urlencode

from monitor.domain.actions import NOT_ON_EVENTS, Outcome, Verb
from monitor.domain.findings import Event
from monitor.domain.times import format_duration, format_local
from monitor.domain.wording import amount, name_some
from monitor.publish.charts.numbers import Json
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.history.api import CHOICES, PAGEFUL, Query, found, page_of
from monitor.publish.history.archive import UnavailableError
from monitor.publish.page.event import listed

DONE = {
    Verb.ACK: "Acknowledged",
    Verb.SHELVE: "Shelved",
    Verb.UNSHELVE: "Unshelved",
    Verb.ACCEPT: "Accepted as normal",
    Verb.UNACCEPT: "Undid the accept",
    Verb.FOUND: "Recorded",
    Verb.MAINTAIN: "Declared maintenance",
    Verb.END: "Ended maintenance",
    Verb.SHUT: "Stated as shut",
    Verb.OPEN: "Stated as open",
    Verb.RELEASE: "Released",
}
TRIED = {  # of an action that was refused
    Verb.ACK: "Tried to acknowledge",
    Verb.SHELVE: "Tried to shelve",
    Verb.UNSHELVE: "Tried to unshelve",
    Verb.ACCEPT: "Tried to accept",
    Verb.UNACCEPT: "Tried to undo the accept",
    Verb.FOUND: "Tried to record",
    Verb.MAINTAIN: "Tried to declare maintenance",
    Verb.END: "Tried to end maintenance",
    Verb.SHUT: "Tried to state as shut",
    Verb.OPEN: "Tried to state as open",
    Verb.RELEASE: "Tried to release",
}


async def history(status: DaemonStatus, query: Query) -> Json:
    try:
        count, events = await found(status, query)
    except (ValueError, UnavailableError) as error:
        return refusal(query, str(error))
    rows = [_event(event, status.zone) for event in events]
    return {"query": query, "choices": CHOICES, "problem": "", "rows": rows} | _paging(
        query, count, len(rows)
    )


def refusal(query: Query, problem: str) -> Json:
    return {"query": query, "choices": CHOICES, "problem": problem, "rows": []} | _paging({}, 0, 0)


def audit(status: DaemonStatus, query: Query) -> Json:
    outcomes = list(status.ledger.audit)[::-1]
    rows = [_action(each, status.zone) for each in outcomes[page_of(query) * PAGEFUL :][:PAGEFUL]]
    return {"rows": rows} | _paging(query, len(outcomes), len(rows))


def _paging(query: Query, count: int, shown: int) -> Json:
    page = page_of(query)
    first = page * PAGEFUL
    newer, older = (f"?{urlencode({**query, 'page': at})}" for at in (page - 1, page + 1))
    return {
        "span": f"{first + 1:,} to {first + shown:,} of {count:,}" if shown else "",
        "newer": page > 0 and newer,
        "older": first + shown < count and older,
    }


def _event(event: Event, zone: str) -> Json:
    finding = event.finding
    facts = [
        finding.severity.value,
        finding.district,
        None if event.cleared is None else f"cleared {format_local(event.cleared, zone)}",
        event.outcome and event.outcome.replace("_", " "),
        None if event.lost is None else f"about {amount(event.lost, 'm³')} lost",
    ]
    raised = format_local(event.raised, zone)
    return listed(event) | {
        "time": raised,
        "summary": finding.summary,
        "facts": " · ".join(filter(None, facts)),
    }


def _action(outcome: Outcome, zone: str) -> Json:
    action, window = outcome.action, outcome.window
    what = (TRIED if outcome.problem else DONE)[action.verb]
    what += f" for {format_duration(action.duration)}" if action.duration else ""
    what += f": {action.found.replace('_', ' ')}" if action.found else ""
    about = outcome.summary
    if window:
        meters = name_some(window.meters, 10) if window.meters else "The whole site"
        about = f"{meters}, {format_local(window.start, zone)} to {format_local(window.end, zone)}."
    return {
        "time": format_local(action.time, zone),
        "what": what,
        "action": action,
        "is_event": action.verb not in NOT_ON_EVENTS,
        "about": about,
        "problem": outcome.problem,
    }
