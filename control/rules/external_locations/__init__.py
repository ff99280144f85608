"""The register of places that memwarden cannot reach: outside backups and manual steps."""
