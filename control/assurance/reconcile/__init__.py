"""Brings a tenant's purposes, retention and gate rules to what a document says."""
