"""A request's rows and state, which exports, mentions and its workflow share."""
