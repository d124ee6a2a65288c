"""Readings from an OPC UA server, by subscription. Nothing here writes to it."""

from monitor.ingest.opcua.session import OpcUaSource

__all__ = ["OpcUaSource"]
