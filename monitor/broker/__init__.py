"""How we speak to an MQTT broker, for readings in and alerts out alike."""

from monitor.broker.client import IN_FLIGHT, SMALLEST_WINDOW, certificate_expiries, new_client

__all__ = ["IN_FLIGHT", "SMALLEST_WINDOW", "certificate_expiries", "new_client"]
