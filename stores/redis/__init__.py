"""The kind `redis`: a prefix for each person in Redis or Valkey."""
