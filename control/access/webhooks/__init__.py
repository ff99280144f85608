"""Sends alerts to the webhook that the config names."""
