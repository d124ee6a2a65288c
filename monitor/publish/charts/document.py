"""Makes one HTML document that holds its own styles and scripts, and whose policy allows no others."""

from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.publish.charts.numbers import as_json

REPORT = "report.html"
_STYLES = ("styles/theme", "styles/base", "styles/charts")
_SCRIPTS = ("charts/dom", "charts/format", "charts/surface", "charts/axes")
BAND_SCRIPTS = ("charts/band", "charts/spectrum")
MAP_SCRIPTS = (
    "charts/map-network",
    "charts/map-colours",
    "charts/map-marks",
    "charts/map-events",
    "charts/map-names",
    "charts/map-view",
    "charts/map",
)

_TEMPLATES = Environment(
    loader=PackageLoader("monitor.publish"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


@dataclass(frozen=True, slots=True)
class Document:
    """`name` is that of its template. Scripts run in the order given, and share one scope."""

    name: str
    scripts: tuple[str, ...]
    live: bool = False  # it may ask its own server for more

    @property
    def policy(self) -> str:
        styles, scripts = (" ".join(map(_digest, texts)) for texts in self._assets())
        own = "self" if self.live else "none"
        return (
            f"default-src 'none'; style-src {styles}; script-src {scripts}; img-src data:; base-uri 'none';"
            f" connect-src '{own}'; form-action '{own}';"
            " require-trusted-types-for 'script'"
        )

    def render(self, data: object = None, **context: object) -> str:
        """`data` is for the scripts, and the rest for the template."""
        styles, scripts = self._assets()
        return _TEMPLATES.get_template(f"{self.name}.html").render(
            policy=self.policy, styles=styles, scripts=scripts, data=as_json(data).decode(), **context
        )

    def write(self, folder: Path, data: object, **context: object) -> None:
        (folder / REPORT).write_text(self.render(data, **context), encoding="utf-8", errors="replace")

    def _assets(self) -> tuple[list[str], list[str]]:
        styles = (*_STYLES, "styles/page" if self.live else "styles/report")
        return [_read(f"{name}.css") for name in styles], [
            _read(f"{name}.js") for name in _SCRIPTS + self.scripts
        ]


@cache
def _read(name: str) -> str:
    return files("monitor.publish").joinpath(f"assets/{name}").read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
