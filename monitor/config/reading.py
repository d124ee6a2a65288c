"""A config by itself, with no meters table."""

from pathlib import Path

from pydantic import ValidationError

from monitor.config.document import Document, read_document
from monitor.config.meters import as_config_errors
from monitor.config.mistakes import first_mistake
from monitor.config.schema import Config


def read_config(path: Path) -> Config:
    """Raises ConfigError."""
    return read_with_lines(Path(path))[0]


def read_with_lines(path: Path) -> tuple[Config, Document]:
    with as_config_errors():
        document = read_document(path)
    try:
        return Config.model_validate(document.content, context={"folder": path.absolute().parent}), document
    except ValidationError as failure:
        raise first_mistake(failure, Config, document) from None
