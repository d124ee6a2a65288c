"""Where the next meters should go."""
