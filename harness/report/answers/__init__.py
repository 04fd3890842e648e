"""What the page answers when a visitor names a torch call or a model, worked out when the page is built."""
