"""Judging a random model: eager and a copy of the graph get the same noise, and the random nodes are tried apart."""
