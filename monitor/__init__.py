"""mainswatch: a read-only monitor of a water network's meters."""
