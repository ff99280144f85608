"""The memwarden service: one package per feature, then the HTTP app, the CLI and the jobs."""
