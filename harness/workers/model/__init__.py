"""A user's model in eager: loading it, its examples, its outputs and its state."""
