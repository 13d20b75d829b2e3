"""Fusion for models too small to use tools: the host finds the code, and the model rewrites it."""
