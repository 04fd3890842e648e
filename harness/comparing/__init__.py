"""`harness compare`: one file or recording against another, with no model and no torch."""
