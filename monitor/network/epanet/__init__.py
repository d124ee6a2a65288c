"""The model as EPANET reads and solves it, with its controls and rules."""
