"""This package holds the jobs and the model function of `harness sweep`."""
