"""Running a user's export script unchanged, and holding each model as it stood when it was exported."""
