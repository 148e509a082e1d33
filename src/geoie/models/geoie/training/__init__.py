"""Training GeoIE: `trainer` is the default method, and `paper` the published one."""
