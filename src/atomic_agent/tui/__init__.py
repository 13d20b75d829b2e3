"""The terminal UI. It draws with the terminal's own colours, so it suits any background."""
