"""Restrictions, which hide a person from agents and destroy nothing."""
