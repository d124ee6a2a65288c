"""The config file and the meters table."""
