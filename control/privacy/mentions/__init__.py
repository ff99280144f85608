"""The review of what other people's memories say about someone who is erased."""
