"""What operators type into switches, holds and incidents, which may name a person."""
