"""The optional models of recall: an embedder and a reranker."""
