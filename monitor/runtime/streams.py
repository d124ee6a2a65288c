"""The running sources. A reload leaves alone those that it does not concern."""

import asyncio
from collections.abc import Mapping, Sequence

from monitor.config import Site
from monitor.ingest.inbox import Inbox
from monitor.ingest.source import Feed, Source, keep_streaming, notes_on
from monitor.store.notes import Notes


class Streams:
    def __init__(self, inbox: Inbox, marks: Mapping[str, Sequence[int]], notes: Notes) -> None:
        self.feeds: list[Feed] = []
        self._inbox, self._marks, self._notes = inbox, marks, notes
        self._running: dict[str, tuple[object, asyncio.Task[None]]] = {}

    def name(self, site: Site) -> None:
        """Have a feed for each of a site's sources. One that stays keeps its counts."""
        feeds = {feed.name: feed for feed in self.feeds}
        self.feeds[:] = [feeds.get(source.name) or self._feed(source.name) for source in site.config.sources]

    def start(self, site: Site, sources: Mapping[str, Source], tasks: asyncio.TaskGroup) -> None:
        for feed in self.feeds:
            if feed.name not in self._running:
                stream = tasks.create_task(keep_streaming(sources[feed.name], feed))
                self._running[feed.name] = (_concerns(site, feed.name), stream)

    async def stop_changed(self, site: Site) -> None:
        changed = [feed for feed in self.feeds if self._running[feed.name][0] != _concerns(site, feed.name)]
        streams = [self._running[feed.name][1] for feed in changed]
        for stream in streams:
            stream.cancel()
        if streams:
            await asyncio.wait(streams)
        for feed in changed:
            del self._running[feed.name]
            feed.lost("its config has changed")

    def stop(self) -> None:
        for _, stream in self._running.values():
            stream.cancel()

    def _feed(self, name: str) -> Feed:
        feed = Feed(name, self._inbox)
        feed.remember(self._marks.get(name, ()))
        feed.notes = dict(self._notes.on(notes_on(name)))
        return feed


def _concerns(site: Site, name: str) -> object:
    """All that a source is built from."""
    section = [source for source in site.config.sources if source.name == name]
    of_files = any(source.folder for source in section)  # which say their units
    meters = [(at, m.address, of_files and m.unit) for at, m in enumerate(site.meters) if m.source == name]
    return section, meters, site.settings
