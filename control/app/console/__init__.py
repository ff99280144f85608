"""The web console. It is a client of the API, and keeps nothing between two requests."""
