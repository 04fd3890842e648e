"""Look for new failures among models that Hypothesis draws, and shrink them."""
