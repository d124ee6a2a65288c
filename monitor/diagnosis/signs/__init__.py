"""Residuals become scores, and a failed test becomes a sign."""
