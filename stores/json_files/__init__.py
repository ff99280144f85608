"""Records inside files that people share: the kinds `jsonl` and `json_document`."""
