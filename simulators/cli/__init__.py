"""`python -m simulators`"""

from typing import Any

import click

from monitor.domain.errors import InputError
from simulators.cli.play import play
from simulators.cli.town import town


class _Refusal(click.ClickException):
    exit_code = InputError.exit_code


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise _Refusal(str(error)) from error


@click.group(cls=_Commands, commands=[play, town])
def main() -> None:
    """A simulated plant to run mainswatch against."""
