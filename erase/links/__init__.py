"""Follows a person from the identifiers given to all the others. No I/O."""
