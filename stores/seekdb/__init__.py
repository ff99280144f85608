"""The collections of a seekdb server, over the MySQL protocol."""
