"""A whole utility, a year of running, and a redundant pair. They need Linux and Mosquitto."""
