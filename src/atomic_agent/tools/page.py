"""The `@page FILE` check, as a program: does a web page load without errors, and show something?

It runs like any check, confined and in a view, with the workspace as its folder.
"""

import os
import shutil
import sys
import tempfile
import threading
from base64 import b64encode
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.extras import needs

if TYPE_CHECKING:
    from playwright.sync_api import Browser, ConsoleMessage, Playwright

LOAD_MS = 20_000
WATCH_MS = 700  # errors in a game's first frames count too
BLANK_TRIES = 4
BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# The browser decodes its own screenshot, which saves an imaging library.
ONE_COLOUR = """async (data) => {
  const bytes = Uint8Array.from(atob(data), c => c.charCodeAt(0));
  const image = await createImageBitmap(new Blob([bytes]));
  const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
  canvas.drawImage(image, 0, 0);
  const pixels = new Uint32Array(canvas.getImageData(0, 0, image.width, image.height).data.buffer);
  return pixels.every(pixel => pixel === pixels[0]);
}"""


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def problems(browser: "Browser", origin: str, path: str) -> list[str]:
    from playwright.sync_api import Error

    if not os.path.exists(path):
        return ["There is no such file."]
    found: list[str] = []

    def logged(message: "ConsoleMessage") -> None:
        url = message.location.get("url", "")
        if message.type == "error" and urlsplit(url).path != "/favicon.ico":
            found.append(f"Console error: {message.text} ({url})")

    page, judge = browser.new_page(), browser.new_page()
    page.bring_to_front()
    page.set_default_timeout(LOAD_MS)
    page.on("console", logged)
    page.on("pageerror", lambda error: found.append(f"Uncaught: {error.stack or error.message}"))
    try:
        page.goto(f"{origin}/{quote(path)}")
        for _ in range(BLANK_TRIES):
            page.wait_for_timeout(WATCH_MS)
            if found or not judge.evaluate(ONE_COLOUR, b64encode(page.screenshot()).decode()):
                break
        else:
            found.append("The screen is blank: it is all one colour.")
    except Error as error:
        found.append(f"It did not load, or it hangs: {error.message.splitlines()[0]}")
    return [text.replace(f"{origin}/", "") for text in dict.fromkeys(found)][:10]


def _launch(playwright: "Playwright", home: str) -> "Browser":
    own = playwright.chromium.executable_path
    program = next(filter(None, map(shutil.which, (own, *BROWSERS))), None)
    if not program:
        raise UsageError(
            "@page needs Chromium or Chrome. Install one, or: playwright install chromium"
        )
    # The home folder is read-only here, and the browser wants to write in it.
    return playwright.chromium.launch(executable_path=program, env={**os.environ, "HOME": home})


def main(paths: list[str]) -> int:
    with needs("web"):
        from playwright.sync_api import sync_playwright

    # Served, not opened as a file, so that modules and fetch() work.
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Files)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    failed = False
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        sync_playwright() as playwright,
    ):
        browser = _launch(playwright, home)
        for path in paths or ["index.html"]:
            found = problems(browser, f"http://127.0.0.1:{server.server_port}", path)
            print("\n".join(f"{path}: {text}" for text in found or ["It loads."]))
            failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except AgentError as error:
        sys.exit(str(error))
