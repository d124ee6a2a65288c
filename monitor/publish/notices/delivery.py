"""One try at sending a notice through Apprise."""

import asyncio
import threading
from concurrent.futures import Future
from typing import Any

from monitor.config import Site
from monitor.config.channels import Channel
from monitor.domain.errors import InputError
from monitor.publish.notices.wording import Notice

Reached = set[Any]  # the recipients that have a notice, as Apprise knows them


def deliver(channel: Channel, notice: Notice, reached: Reached) -> str:
    """Blocks, and gives the problem if there is one. Those already `reached` are passed over."""
    from apprise import Apprise
    from apprise.plugins.base import _delivery_tracker

    try:
        service = channel.service()
    except (OSError, ValueError) as error:
        return str(error)
    # Apprise remembers recipients only within a call, so each retry of ours would reach the good ones again.
    _delivery_tracker.set(reached)
    sender = Apprise(service, asset=service.asset)
    result = sender.notify(notice.body, notice.title, notice.tone, body_format="text", log_level=30)
    said = [entry.message for entry in result.logs()]
    return "" if result else " ".join(dict.fromkeys(said))[:300].rstrip(".") or "the service did not take it"


def try_channels(site: Site) -> dict[str, str]:
    """Send a trial notice by each, and give its problem by its name."""
    if not (channels := site.config.alerts.channels):
        raise InputError("there is no channel to try: add one under `alerts.notify`", site.path)
    notice = Notice(f"{site.config.site}: A trial notice", "News of events will come this way.")
    return {name: deliver(channel, notice, set()) for name, channel in channels.items()}


async def deliver_aside(channel: Channel, notice: Notice, reached: Reached) -> str:
    """In a thread of its own, so that a server that hangs holds up neither another channel nor our exit."""
    outcome = Future[str]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(deliver(channel, notice, reached))
        except Exception as error:  # its text might hold the URL
            outcome.set_result(f"Apprise failed with {type(error).__name__}")

    threading.Thread(target=run, name="notice", daemon=True).start()
    return await asyncio.wrap_future(outcome)
