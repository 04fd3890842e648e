"""The other source of graphs: a file that exists already, or that a user's own script exported."""
