"""Messages, events, errors and the protocols that the other layers meet. No I/O."""
