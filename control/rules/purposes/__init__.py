"""Declared purposes, and subjects' consent to them."""
