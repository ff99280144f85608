"""How governed memory is stored: its tables, and the sealing of a revision."""
