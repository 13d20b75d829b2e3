"""What front ends share: slash commands, the Fusion board, the status line and the first run."""
