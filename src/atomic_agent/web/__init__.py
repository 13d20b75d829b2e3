"""What the front ends that speak HTTP share: a server, its guards, and the parts of a page."""
