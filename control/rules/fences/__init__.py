"""Fences, which refuse an erased subject's writes and reads."""
