"""A tenant's settings for requests, and the second person that they may call for."""
