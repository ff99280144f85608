"""The audit logs as transactions write them."""
