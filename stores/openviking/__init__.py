"""OpenViking: read from its workspace, and changed through its server."""
