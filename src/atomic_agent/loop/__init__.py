"""The turn loop, and the limits that it keeps."""
