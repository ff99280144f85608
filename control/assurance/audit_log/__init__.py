"""Reading, proving and exporting the audit log."""
