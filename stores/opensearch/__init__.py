"""OpenSearch and Elasticsearch, over their common HTTP API."""
