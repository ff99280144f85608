"""What a connector may do beyond the core in `stores.contract`, a module for each.

Every `Store` has all of these calls, with a default that claims nothing. A connector that has the
capability sets its flag, if there is one, and overrides its private methods.
"""
