"""Readings in: OPC UA, MQTT and historian files."""
