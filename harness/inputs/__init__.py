"""The inputs that a graph is tried on once it has passed its examples."""
