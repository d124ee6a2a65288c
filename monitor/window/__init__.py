"""Readings become rows, by source time."""
