"""Recipes: where a framework keeps people's records, as data that runs on an ordinary kind."""

from stores.recipes.recognition import Match, recognise

__all__ = ["Match", "recognise"]
