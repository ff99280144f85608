"""RAGFlow, through its REST API."""
