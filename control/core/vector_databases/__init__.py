"""The clients of the databases that can hold the vector index."""
