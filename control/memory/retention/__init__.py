"""How long memories are kept, and the sweep that disposes of the rest."""
