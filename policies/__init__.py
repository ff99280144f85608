"""The write gate: Rego, its rule data, and the evaluator that runs it."""
