"""The audit log's routes."""
