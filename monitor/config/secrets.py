"""Passwords and keys. The config holds only where each one is, so it has nothing to leak."""

import os
import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from monitor.config.values import ExistingFile, Section

_FORMS = "{file: PATH} or {credential: NAME}"
NOT_INLINE = f"a secret is not written in the config: give {_FORMS}"


class Secret(Section):
    """Where a secret is kept. A file is read at each connection, and a credential is copied at a start."""

    file: ExistingFile | None = Field(default=None, description="A file that holds it.")
    credential: str | None = Field(default=None, description="The name of a systemd LoadCredential.")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Unlike other sections, this never repeats what was written."""
        if not isinstance(given, dict) or not given.keys() <= cls.model_fields.keys():
            raise ValueError(NOT_INLINE)
        return given

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.file is None) == (self.credential is None):
            raise ValueError(f"a secret has one place: give either {_FORMS}")
        if self.credential is not None and not re.fullmatch(r"\w[\w.-]*", self.credential):
            raise ValueError("a credential has a plain name: use the one before the colon in LoadCredential")
        return self

    def path(self) -> Path:
        if self.file is not None:
            return self.file
        if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
            raise OSError(
                f"there is no credential {self.credential!r}: add LoadCredential={self.credential}:PATH "
                "to the systemd unit"
            )
        return Path(folder, str(self.credential))

    def text(self) -> str:
        """The file's first line. Its spaces are kept, since a password may have them."""
        path = self.path()
        try:
            line = path.read_text("utf-8-sig").partition("\n")[0]
        except UnicodeError:
            raise OSError(f"{path} is not UTF-8 text: save it as that") from None
        if not line:
            raise OSError(f"{path} has nothing on its first line: put the password there")
        return line
