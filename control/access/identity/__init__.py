"""Callers known to an OIDC issuer or a proxy, their revocation, and rate limits."""
