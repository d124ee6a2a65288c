"""The network's response to small changes, around one of EPANET's solutions."""
