"""A replay's report."""
