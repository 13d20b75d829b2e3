"""Timing what a person does on a page, for benchmarks."""

import statistics
import time
from contextlib import contextmanager

NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# From each key's own time to the frame after it.
WATCH_KEYS = """() => {
  window.lags = [];
  window.onkeydown = ({ timeStamp }) =>
    requestAnimationFrame(() => setTimeout(() => lags.push(performance.now() - timeStamp)));
}"""
SHOWS = "([css, text]) => [...document.querySelectorAll(css)].at(-1)?.textContent.includes(text)"


class Stopwatch:
    """Set `server` to the server's `psutil.Process`."""

    def __init__(self, page):
        self.page, self.server = page, None
        self._browser = page.context.new_cdp_session(page)
        self._browser.send("Performance.enable", {"timeDomain": "threadTicks"})

    @contextmanager
    def timed(self, label):
        before = self._clocks()
        yield
        self.page.evaluate(NEXT_FRAME)
        wall, server, page = self._since(before)
        print(f"  {label}: {wall:.0f} ms (CPU: server {server:.0f}, page {page:.0f})", flush=True)

    def keys(self, field, label):
        field.focus()
        self.page.evaluate(WATCH_KEYS)
        words, before = "Typing goes on, whatever else the page has to do.", self._clocks()
        self.page.keyboard.type(words, delay=30)
        lags, used = self.page.evaluate("lags"), self._since(before)[2] / len(words)
        print(
            f"  Key to frame, {label}: median {statistics.median(lags):.0f} ms, "
            f"95th percentile {statistics.quantiles(lags, n=20)[-1]:.0f} (CPU: page {used:.0f})"
        )

    def shows(self, selector, text=""):
        """Wait for the last such element. A locator would be most of the time on a large page."""
        self.page.wait_for_function(SHOWS, arg=[selector, text], polling=10)

    def press(self, selector, text):
        self.page.locator(selector, has_text=text).first.dispatch_event("click")

    def _since(self, before):
        """Milliseconds of the clock, and of the server's and the page's CPU."""
        *now, loaded = self._clocks()
        start = before[:3] if loaded == before[3] else (*before[:2], 0)  # a new page counts from 0
        return [1000 * (end - begin) for begin, end in zip(start, now, strict=True)]

    def _clocks(self):
        metrics = self._browser.send("Performance.getMetrics")["metrics"]
        page = {it["name"]: it["value"] for it in metrics}
        server = sum(self.server.cpu_times()[:2]) if self.server else 0
        return time.perf_counter(), server, page["ThreadTime"], page["NavigationStart"]
