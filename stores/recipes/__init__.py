"""Recipes: where a framework keeps people's records, as data that runs on an ordinary kind."""
