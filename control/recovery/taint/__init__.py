"""Follows bad writes to all that they may have touched."""
