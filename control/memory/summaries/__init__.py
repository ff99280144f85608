"""Routes for an agent that summarises memories."""
