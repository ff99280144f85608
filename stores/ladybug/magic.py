"""How a database's file starts, which can be told without the engine."""

MAGIC = b"LBUG"
