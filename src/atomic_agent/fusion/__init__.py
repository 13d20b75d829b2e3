"""Fusion: a plan's tasks are worked in views, judged from evidence, and landed as one change."""
