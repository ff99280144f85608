"""The connector contract, and one connector for each kind of store."""
