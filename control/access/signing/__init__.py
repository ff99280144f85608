"""Lists and rotates the installation's signing key."""
