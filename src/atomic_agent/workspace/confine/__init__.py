"""Confining a command: what it sees, what enforces that, and which way works here."""
