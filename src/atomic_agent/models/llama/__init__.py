"""llama.cpp: its adapter, and the server behind `local/` models, installed and run on demand."""
