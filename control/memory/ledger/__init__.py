"""The ledger of governed memory: its history, who may see what, and disposal."""
