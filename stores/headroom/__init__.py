"""Headroom, through the files of its workspace."""
