"""Snapshots, diff, rollback and quarantine for attached stores."""
