"""Starting the app and ending it."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from atomic_agent.desktop.app import application
from atomic_agent.desktop.browser import browse
from atomic_agent.desktop.desk import Desk, Frame
from atomic_agent.store.sessions import Sessions
from atomic_agent.web.door import Door
from atomic_agent.web.server import Server

NO_WEB_VIEW = "There is no web view here, so the browser opens. Ctrl+C or Quit ends the app."


class App:
    def __init__(self, state: str, folder: str | None) -> None:
        Sessions(state).close()  # one that cannot be opened is refused before any window is up
        self.door = Door(Server())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.door.server.stop())
        self._state = state
        self._folder = folder
        self._frame: Frame | None = None

    def serve(self) -> None:
        """With no window, until it is told to stop."""
        asyncio.run(self._serve())

    def show(self, note: Callable[[str], None]) -> None:
        """In a window, until that is closed; or else in the browser."""
        try:
            from atomic_agent.desktop.window import Window
        except ModuleNotFoundError:  # pywebview, which only the desktop extra brings
            self._browse(note)
            return self.serve()

        window = self._frame = Window(self.door.url)
        with ThreadPoolExecutor(1) as thread:  # a window needs the main thread for itself
            serving = thread.submit(self.serve)
            serving.add_done_callback(lambda _: window.close())
            try:
                if not window.show():
                    self._frame = None
                    self._browse(note)
                    serving.result()
            finally:
                self.door.server.stop()
            return serving.result()

    def _browse(self, note: Callable[[str], None]) -> None:
        note(NO_WEB_VIEW)
        browse(self.door.single_use_url())

    async def _serve(self) -> None:
        desk = Desk(self._state, self._folder, self.door.server.stop, lambda: self._frame)
        try:
            await self.door.server.run(application(desk, self.door))
        finally:
            await desk.close()
