"""The interpreters that workers run in: which exist, and how they are built."""
