"""The districts' accounts as a file, metrics, JSON and the weekly report."""
