"""Inputs in, results out, with no I/O and no clock: the daemon and replay both drive this."""

from monitor.engine.core import Engine

__all__ = ["Engine"]
