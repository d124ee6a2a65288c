"""The `mainswatch` command. Each subcommand is a module here, and is imported only when it is used."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from monitor.domain.errors import InputError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(
            module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_code)
        except SystemError as error:  # numba wraps a Ctrl-C that comes during a compiled loop
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise


@click.group(cls=_Commands)
@click.version_option(package_name="mainswatch")
def main() -> None:
    """Watch a water network's meters: which one is wrong, what it should read, and how sure that is."""
    # Imports and batches make many objects and few cycles, and at exit there is no point in seeking any.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a tag may have letters that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
