"""YAML as plain text values, with the line of each.

No scalar is given a type here, so 0123, NO and 12:30 stay as they were typed until the schema reads them.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import yaml

from monitor.config.secrets import NOT_INLINE
from monitor.domain.errors import ConfigError
from monitor.tables.text import MIB, decode, read_bytes

MAX_BYTES = MIB
MAX_VALUES = 100_000  # with aliases written out
MAX_DEPTH = 20
_SECRETS = ("password", "token", "key", "user_key")
# PyYAML quotes what it found, which may be a password, and what it expected, which is its own punctuation.
_FOUND = re.compile(r"""(?:,? but (?:found|got) .*|(?<!expected)(?<! or) ['"].*['"])""")

Location = tuple[str | int, ...]


@dataclass(slots=True)
class Document:
    path: Path
    content: object = None
    lines: dict[Location, int] = field(default_factory=dict)
    _values: int = 0

    def line(self, location: Location) -> int:
        """The line of a key, or of the nearest one around it that was written."""
        while location and location not in self.lines:
            location = location[:-1]
        return self.lines.get(location, 1)

    def error(self, problem: str, *location: str | int) -> ConfigError:
        return ConfigError(problem, self.path, self.line(location))

    def _plain(self, node: yaml.Node, location: Location, depth: int = 0) -> object:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise self.error(
                f"with its aliases written out, the config is past the limit of {MAX_VALUES:,} values or "
                f"{MAX_DEPTH} levels: simplify it",
                *location[:1],
            )
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise self.error(
                f"a YAML tag is not supported: write the value itself. Note that {NOT_INLINE}", *location
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location, depth)
        if isinstance(node, yaml.SequenceNode):
            self.lines |= {(*location, at): item.start_mark.line + 1 for at, item in enumerate(node.value)}
            return [self._plain(item, (*location, at), depth + 1) for at, item in enumerate(node.value)]
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, location: Location, depth: int) -> dict[str, object]:
        if node.flow_style:
            self._check_secrets(node)
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        seen: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError("a key must be a plain name: check the braces here", self.path, line)
            if key.value in seen:
                problem = f"{key.value!r} is already set on line {seen[key.value]}: keep one of them"
                raise ConfigError(problem, self.path, line)
            seen[key.value] = line
            if key.tag.endswith(":merge"):
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(shared := self._plain(part, location, depth + 1), dict):
                        raise ConfigError("<< merges keys: point it at a mapping", self.path, line)
                    merged = shared | merged
            else:
                self.lines[(*location, key.value)] = line
                own[key.value] = self._plain(value, (*location, key.value), depth + 1)
        return merged | own

    def _check_secrets(self, node: yaml.MappingNode) -> None:
        """Within braces, a comma makes the rest of a secret a key, which a later message would name."""
        for (key, value), (_, following) in pairwise(node.value):
            unset = value.tag.endswith(":null") and following.value != ""  # and no bare key comes next
            if key.value in _SECRETS and not (isinstance(value, yaml.MappingNode) or unset):
                raise ConfigError(f"{key.value}: {NOT_INLINE}", self.path, key.start_mark.line + 1)


def read_document(path: Path) -> Document:
    text = decode(read_bytes(path, MAX_BYTES), path).replace("\xa0", " ")  # as pasted from a web page
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, path) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ConfigError("there is a control character here: delete it", path, line) from error
    except RecursionError as error:
        raise ConfigError(f"the config is nested past {MAX_DEPTH} levels: simplify it", path) from error
    if root is None:
        raise ConfigError("the config is empty: it needs at least `site` and `meters`", path, 1)
    document = Document(path)
    document.content = document._plain(root, ())
    return document


def _syntax_error(error: yaml.MarkedYAMLError, path: Path) -> ConfigError:
    parts = [part for part in (error.context, error.problem) if part]
    problem = " ".join(_FOUND.sub("", part) for part in parts)
    remedy = "check the indentation and brackets, and quote any value that holds : # or *"
    if "'\\t'" in (error.problem or ""):
        remedy = "use spaces instead of tabs"
    elif "escape" in problem:
        remedy = "put a value with backslashes in single quotes"
    elif "single document" in problem:
        remedy = "remove the second ---"
    elif any(word in problem for word in ("alias", "anchor", "tag")):
        remedy = f"quote a value that begins with *, & or !. Note that {NOT_INLINE}"
    # An unclosed quote or bracket, or a key with no colon, is noticed only further on.
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed and error.context_mark else error.problem_mark
    return ConfigError(f"this is not valid YAML ({problem}): {remedy}", path, mark.line + 1 if mark else None)
