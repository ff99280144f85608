"""Puts the domains together and runs them: the server, its workers, the console and the command
line.

It may use every domain, and none uses it.
"""
