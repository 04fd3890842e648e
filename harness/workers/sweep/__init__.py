"""The jobs and the model function of `harness sweep`."""
