"""The ledger of a model's leaks: those that grow over weeks, last for months and overlap."""
