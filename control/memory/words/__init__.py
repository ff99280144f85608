"""What is read out of a text: words, entities, facts and likeness. No I/O."""
