"""How well a model, run as EPANET runs it, gives what the meters read."""
