"""Privacy requests from intake to evidence, with their exports and the review of mentions.

It uses erasures and the domains below it.
"""
