"""The user's own browser."""

import threading
import webbrowser


def browse(url: str) -> None:
    """It does not wait, since some browsers return only when they are closed."""
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
