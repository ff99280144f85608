"""`memwarden demo`: the whole job, on real embedded stores that it fills itself."""
