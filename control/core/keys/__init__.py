"""Keys: the KMS wraps a tenant's key, which wraps one key for each subject."""
