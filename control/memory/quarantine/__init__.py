"""The review queue of quarantined memory."""
