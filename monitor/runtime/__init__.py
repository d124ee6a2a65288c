"""The daemon and replay: two drivers of one engine."""
