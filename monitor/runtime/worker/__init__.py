"""The analysis process, and the daemon's handle on it."""
