"""The account of each district's water: its balance, night flow and leakage, day by day."""
