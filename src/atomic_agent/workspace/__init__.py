"""The real tree, views of it, confined commands, and changes that land whole."""
