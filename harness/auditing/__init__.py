"""`harness audit`: judging what a user's own export script exports, and what it leaves behind."""
