"""An incident: its containment, its evidence, its rollbacks and its report."""
