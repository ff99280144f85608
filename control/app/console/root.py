"""Where the console is served."""

ROOT = "/console"
