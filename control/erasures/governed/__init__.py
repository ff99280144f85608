"""The ledger and the vector index, as stores to erase from."""
