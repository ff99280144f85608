"""The vector index of governed memory, in Milvus or pgvector."""
