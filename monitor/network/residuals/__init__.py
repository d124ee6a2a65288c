"""A model as a source of residuals and signatures, for the judge."""
