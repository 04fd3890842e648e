"""What a command tells a CI system: a JUnit file, and GitHub's job summary and annotations."""
