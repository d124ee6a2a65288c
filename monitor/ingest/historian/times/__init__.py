"""From the stamps that a file writes to instants in order."""
