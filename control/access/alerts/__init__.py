"""Alerts on enumeration and on bursts of quarantined writes."""
