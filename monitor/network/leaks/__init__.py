"""Leaks, found and placed by the whitened angle between the residual and each node's signature."""
