"""The kind `sql`: a table in a database."""
