"""Surveys an OPC UA server, and settles how securely the site will talk to it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from asyncua import ua

from monitor.certificates import thumbprint
from monitor.config.addresses import check_node_id
from monitor.config.connections import OpcUaSource
from monitor.domain.errors import InputError
from monitor.ingest.opcua import Session
from monitor.ingest.opcua.browsing import find_variables
from monitor.ingest.opcua.session import RefusedError
from monitor.ingest.opcua.trust import MODES, UntrustedError, choose
from monitor.ingest.source import describe
from monitor.setup.options import from_options
from monitor.setup.survey import Access, FoundSource, Signal, Survey

NAME = "plant"


async def survey_server(
    survey: Survey, url: str, access: Access, security: str | None, under: str | None, state_dir: Path
) -> None:
    keys = {"url": url, **({"security": security} if security else {}), **access.keys()}
    link = from_options(OpcUaSource, keys, "--opcua")
    try:
        if under:
            check_node_id(under)
        if not security and access == Access():
            offers = await Session(link, state_dir).endpoints()
            keys["security"], link = _first_contact(survey, offers, link)
        session = Session(link, state_dir)
        async with session.connected():
            variables = await find_variables(session, under)
    except UntrustedError as error:
        raise InputError(
            f"{url}: {error.cause}: if the server's own thumbprint is {error.copy.stem}, "
            f"run this again with --trust {error.copy}"
        ) from None
    except Exception as error:
        nameless = isinstance(error, RefusedError) and "log-in" in str(error) and not access.username
        remedy = ": give --username and --password-file" if nameless else ""
        raise InputError(f"{url}: {describe(error)}{remedy}") from None
    if not variables:
        raise InputError(
            f"{url}: there is no numeric variable under {under or 'Objects'}: "
            "check that this user may browse there, or name another folder with --under"
        )
    survey.sources.append(FoundSource(NAME, "opcua", keys))
    survey.signals += [Signal(v.path, NAME, v.address, v.unit, v.description, v.boolean) for v in variables]


def _first_contact(
    survey: Survey, offers: Sequence[ua.EndpointDescription], link: OpcUaSource
) -> tuple[str, OpcUaSource]:
    """The best mode on offer, for the config, and the link to browse by.

    With no password to give away, names may be browsed over an open link, before any trust is set up.
    """
    is_open = any(offer.SecurityMode == ua.MessageSecurityMode.None_ for offer in offers)
    opened = link.model_copy(update={"security": "none"})
    for mode in sorted(MODES, key=MODES.__getitem__, reverse=True):
        with suppress(ConnectionError):
            shown = choose(offers, mode)[1]
            if not is_open:
                return mode, link.model_copy(update={"security": mode})
            survey.copies[f"{NAME}.der"] = shown
            survey.notes.append(
                f"the site will use a secure link. If the server's own thumbprint is {thumbprint(shown)}, "
                f"set `trust: {NAME}.der` in the config"
            )
            return mode, opened
    survey.notes.append("the server offers no secure link, so the config says `security: none`")
    return "none", opened
