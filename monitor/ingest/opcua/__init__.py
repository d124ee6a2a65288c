"""Readings from an OPC UA server. Nothing here writes to it."""

from monitor.ingest.opcua.session import Session
from monitor.ingest.opcua.source import OpcUaSource

__all__ = ["OpcUaSource", "Session"]
