"""`harness sweep` runs the samples of torch's own OpInfo database as cases."""
