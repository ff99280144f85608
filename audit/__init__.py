"""The audit log: a Merkle tree of events for each tenant, with signed checkpoints."""
