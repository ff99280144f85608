"""The evidence pack: what an auditor needs for a period, in one file that verifies offline."""
