"""A cause in time: its shape, its onset and its end."""
