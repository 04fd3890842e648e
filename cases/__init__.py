"""The catalogue: a file of model functions for each family, with its known outcomes beside it."""
