"""Results out: metrics, MQTT alerts, HTTP and CSV."""
