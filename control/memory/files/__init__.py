"""Memory as files. A file is a memory whose every revision holds its path and its whole text.

Lineage would tie a file to its first revision, and grow with each edit. So each revision says
instead which revisions wrote each of its lines, and a line is shown while none of those is barred.
"""
