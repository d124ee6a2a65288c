"""A simulated plant to run mainswatch against."""
