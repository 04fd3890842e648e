"""Running jobs: the session, its pool of workers, the store, and the torch releases that jobs run in."""
