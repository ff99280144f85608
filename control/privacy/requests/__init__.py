"""Privacy requests, from intake to evidence."""
