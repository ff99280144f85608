"""Searches all that a store's login can read for a subject, without trusting its mapping.

`sieve` picks the few entries that may matter, `tally` holds the rules that judge them, and
`matcher` feeds one pass of pages to both, for every waiting case. None of them does I/O; `passes`
does the reading.
"""
