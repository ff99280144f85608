"""How copies of attached stores' records are stored: their tables, and how one is opened."""
