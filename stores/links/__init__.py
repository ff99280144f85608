"""Links: tables that lead from one of a person's identifiers to others. They are only read."""
