"""The state folder: configuration and SQLite stores."""
