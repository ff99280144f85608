"""The config file, with a module for each of its blocks."""
