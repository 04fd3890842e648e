"""What to do in place of a failing cell. Nothing is offered that was not run and passed."""
