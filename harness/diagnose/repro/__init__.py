"""Standalone scripts that reproduce a failure, and the text to file with them."""
