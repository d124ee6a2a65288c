"""The channels by which people get notices. Apprise is slow to import, so only a config with one does."""

import logging
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, ValidationInfo, WrapValidator

from monitor.config.secrets import Secret
from monitor.config.values import Name, Section
from monitor.domain.findings import Severity

if TYPE_CHECKING:
    from apprise import NotifyBase


def open_service(url: str) -> "NotifyBase":
    """Raises ValueError. Neither that nor the log repeats the URL, which may hold a secret."""
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").propagate = False
    asset = AppriseAsset(
        app_id="mainswatch", app_desc="mainswatch", app_url="", image_url_mask="", image_url_logo=""
    )
    asset.async_mode = False
    if (service := Apprise.instantiate(url.strip(), asset)) is None:
        raise ValueError(
            "Apprise cannot use this URL: write one such as json://HOST/PATH or "
            "mailto://HOST?from=SENDER&to=RECIPIENT"
        )
    return service


def _without_secrets(url: str) -> str:
    service = open_service(url)
    if service.url(privacy=True) != service.url(privacy=False):  # type: ignore[no-untyped-call]
        raise ValueError(
            "this URL holds a password or a token: put the whole of it in a file, "
            "and give {file: PATH} or {credential: NAME}"
        )
    return url


def _one_form(given: Any, _: Any, info: ValidationInfo) -> str | Secret:
    """Left to itself, pydantic would complain once for each form."""
    if isinstance(given, str):
        return _without_secrets(given)
    return Secret.model_validate(given, context=info.context)


class Channel(Section):
    """One way to reach people, such as e-mail, Teams, SMS or a webhook."""

    url: Annotated[str | Secret, WrapValidator(_one_form)] = Field(
        description="An Apprise URL, or where one that holds a secret is kept."
    )
    severity: Severity = Field(default=Severity.WARNING, description="The least severity that is sent.")
    name: Name | None = Field(
        default=None, description="What logs and metrics call it. By default, its place in the list."
    )

    @property
    def key(self) -> str:
        """What its waiting notices are kept under. With a name, they outlast a change of its URL."""
        url = self.url
        where = url if isinstance(url, str) else url.credential or str(url.file and url.file.resolve())
        return sha256((self.name or where).encode()).hexdigest()[:16]

    def service(self) -> "NotifyBase":
        """Raises OSError or ValueError."""
        return open_service(self.url if isinstance(self.url, str) else self.url.text())
