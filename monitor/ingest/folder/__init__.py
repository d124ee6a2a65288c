"""A folder into which loggers' servers drop files. It is only ever read."""

from monitor.ingest.folder.source import FolderSource

__all__ = ["FolderSource"]
