"""Setting a site up: finding its meters, writing its files, and trying its links."""
