"""The commands, run in this process."""

from pathlib import Path

from click.testing import CliRunner

from monitor.cli import main
from monitor.config import load_config

ROOT = Path(__file__).parents[2]


def mainswatch(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def init(folder, *options):
    """The site that it wrote, and what it said."""
    said = mainswatch("init", folder, *options)
    return load_config(folder / "config.yaml"), said


def described(site):
    return {meter.tag: (meter.quantity.value, meter.unit) for meter in site.meters}
