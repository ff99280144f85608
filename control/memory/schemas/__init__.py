"""What writes and recalls take and answer."""
