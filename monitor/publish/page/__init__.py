"""The status page, and the JSON that its scripts ask for. Nothing here changes any state."""

from monitor.publish.page.paths import routes

__all__ = ["routes"]
