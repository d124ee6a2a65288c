"""What survives a restart: the journal, the checkpoint and the alerts, in SQLite."""
