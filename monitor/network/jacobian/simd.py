"""How many vectors go through a linearisation side by side, so that the loops over them vectorise."""

LANES = 16
