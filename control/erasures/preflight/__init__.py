"""Checks what can be promised of each attached store, before anyone is erased from it."""
