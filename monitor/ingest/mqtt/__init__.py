"""Readings from an MQTT broker."""

from monitor.ingest.mqtt.source import MqttSource

__all__ = ["MqttSource"]
