"""Looking for new failures among models that Hypothesis draws, and shrinking them."""
