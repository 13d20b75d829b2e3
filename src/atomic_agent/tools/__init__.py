"""The tools that models call."""
