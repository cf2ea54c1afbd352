"""The `evidence` matcher: scores pairs on explicit evidence, assigns jointly, and repeats."""
