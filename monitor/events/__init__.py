"""Findings become events, one a cause."""
