"""Model adapters, one for each wire protocol, and the pool of workers."""
