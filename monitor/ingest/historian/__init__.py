"""Historian exports, as people save them, as one stream of readings."""

from monitor.ingest.historian.history import History, open_history

__all__ = ["History", "open_history"]
