"""The `mainswatch` command. Each subcommand is a module here, and is imported only when it is used."""

import atexit
import gc
import importlib
import io
import pkgutil
import platform
import sys
from typing import Any

import click

from monitor.domain.errors import InputError

# These need a state folder, and with it Unix's file locks, signals and sockets.
_UNIX_ONLY = ("demo", "events", "export", "learn", "run")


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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _UNIX_ONLY and platform.system() == "Windows":
            others = ", ".join(name for name in self.list_commands(ctx) if name not in _UNIX_ONLY)
            raise InputError(
                f"`{args[0]}` does not work on Windows: use Linux, such as a virtual machine or WSL 2. "
                f"The commands that do not need it are {others}"
            )
        return super().resolve_command(ctx, args)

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
