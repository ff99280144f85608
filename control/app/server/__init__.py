"""The HTTP app, and the server that runs it."""
