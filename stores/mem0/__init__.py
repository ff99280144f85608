"""mem0: its memories and entities in a vector store, and its history in SQLite."""
