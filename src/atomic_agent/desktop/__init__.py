"""The desktop app: a window on a page that is served from loopback."""
