"""Remembers which stores each tenant has, so that a config which lacks one cannot hide it."""
