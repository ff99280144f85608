"""Who is calling and what they may do: tokens, identities and alerts, with the tenants' keys and
the signing key that an admin manages.

It uses core and base.
"""
