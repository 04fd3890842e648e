"""This package lists and builds the environments that workers run in."""
