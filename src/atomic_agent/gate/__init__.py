"""The one place where calls are judged and run."""
