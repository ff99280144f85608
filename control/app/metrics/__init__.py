"""Prometheus metrics. A label holds one of a fixed set of words, never an id or a name."""
