"""Running tasks in the background, on DBOS."""
