"""The kind `milvus`: a collection in Milvus Lite or on a Milvus server."""
