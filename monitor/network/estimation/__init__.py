"""Each row's state of the network, fitted to its meters."""
