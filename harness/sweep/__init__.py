"""`harness sweep`: the samples of torch's own OpInfo database, as cases."""
