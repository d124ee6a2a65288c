"""What one audience has heard of each open event, kept so that a restart tells it nothing twice."""

from dataclasses import replace

from pydantic import TypeAdapter

from monitor.domain.findings import Event, Severity, State
from monitor.domain.news import Gist, News, news_of
from monitor.store.entries import as_json
from monitor.store.notes import Notes

_GIST = TypeAdapter(Gist)


class Audience:
    def __init__(self, notes: Notes, subject: str) -> None:
        self._notes, self._subject = notes, subject

    def hear(self, event: Event, least: Severity = Severity.INFO) -> News | None:
        """What this change is to them, if anything. From then on they are taken to know it."""
        kept = self._notes.on(self._subject).get(event.id)
        heard = None if kept is None else _GIST.validate_python(kept)
        news = news_of(event, heard, least)
        if news is News.CLEARED:
            self._notes.remove(self._subject, event.id)
        elif news:
            self._keep(event.id, Gist.of(event))
        elif heard and event.state is State.SHELVED:
            self._keep(event.id, replace(heard, shelved=True))
        return news

    def _keep(self, name: str, gist: Gist) -> None:
        self._notes.put(self._subject, name, as_json(_GIST, gist))
