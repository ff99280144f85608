"""The kind `sql` on PostgreSQL."""
