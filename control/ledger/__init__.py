"""The ledger of governed memory: its tables, its history and who may see what."""
