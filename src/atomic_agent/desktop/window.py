"""The native window."""

import logging
import os
import sys

import webview

from atomic_agent.desktop.launcher import ICON, NAME

CLOSING = "A turn is still running. Stop it and quit?"


class Window:
    def __init__(self, url: str) -> None:
        webview.settings["ALLOW_FILE_URLS"] = False
        window = webview.create_window(
            NAME,
            url,
            width=1240,
            height=840,
            min_size=(800, 560),
            text_select=True,
            zoomable=True,
            localization={"global.quitConfirmation": CLOSING},
        )
        assert window
        self._window = window
        self._showing = False
        self._unwanted = False

    def show(self) -> bool:
        """On the main thread, until it is closed. False if this system has no web view."""
        displayed = os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        if sys.platform == "linux" and not displayed:
            return False
        logging.getLogger("pywebview").setLevel(logging.CRITICAL)  # a traceback for each toolkit
        self._window.events.shown += self._shown
        try:
            webview.start(icon=ICON if sys.platform == "linux" else None)
        except webview.WebViewException:
            return False
        finally:
            self._showing = False
        return True

    def close(self) -> None:
        """From any thread, also before it is up."""
        self._unwanted = True
        if self._showing:
            self.ask_before_closing(False)
            self._window.destroy()

    def pick_folder(self) -> str | None:
        picked = self._window.create_file_dialog(webview.FileDialog.FOLDER)
        return picked[0] if picked else None

    def ask_before_closing(self, ask: bool) -> None:
        self._window.confirm_close = ask

    def _shown(self) -> None:
        self._showing = True
        if self._unwanted:
            self.close()
