"""Optional OpenTelemetry traces of the requests that a server answers."""
