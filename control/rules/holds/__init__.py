"""Legal holds, which outrank every destruction."""
