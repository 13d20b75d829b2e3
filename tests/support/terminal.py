"""The terminal UI, driven by keys and read as the text on its screen."""

import asyncio
import contextlib
import io
import re
import time

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from textual.events import Key, Paste

from atomic_agent.tui.app import Terminal


def _theme(background, foreground, colours):
    rgb = [tuple(bytes.fromhex(it)) for it in (background, foreground, *colours.split())]
    return TerminalTheme(rgb[0], rgb[1], rgb[2:10], rgb[10:])


DARK = _theme(
    "14161b",
    "dcdfe4",
    "282c34 ef7b84 98c379 e5c07b 61afef c993e0 56c2cf dcdfe4 "
    "5c6370 ef7b84 98c379 e5c07b 61afef c993e0 56c2cf ffffff",
)
LIGHT = _theme(
    "ffffff",
    "24292f",
    "24292f cf222e 116329 9a6700 0969da 8250df 1b7c83 d0d7de "
    "8c959f a40e26 1a7f37 633c01 218bff a475f9 3192aa f6f8fa",
)


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    def _printed(self):
        width, height = self.app.size
        console = Console(
            width=width, height=height, file=io.StringIO(), color_system="truecolor", record=True
        )
        behind = self.app._background_screens
        console.print(self.app.screen._compositor.render_update(full=True, screen_stack=behind))
        return console

    @property
    def screen(self):
        return "\n".join(line.rstrip() for line in self._printed().export_text().splitlines())

    @property
    def steady(self):
        """The screen, without what depends on the clock or on chance."""
        text = re.sub(
            r"[\d.]+ tok/s.*?(?= \w+( │)?$| │$)", _same_width("N tok/s"), self.screen, flags=re.M
        )
        text = re.sub(r"~\$[\d.]+", _same_width("~$N"), text)
        text = re.sub(r"· (\d+ min )?\d+ s\b", "· N s", text)
        return re.sub(r"\b[0-9a-f]{8}([0-9a-f]{4})?\b", _same_width("ID"), text)

    def svg(self, theme=DARK):
        return self._printed().export_svg(title="atomic-agent", theme=theme, unique_id="screen")

    async def press(self, *keys):
        for key in keys:
            self.app.simulate_key(key)
            await self.pilot.pause(0)
        await self.pilot.pause(0.01)

    async def type(self, text):
        for character in text:
            self.app.post_message(Key(character if character != " " else "space", character))
        await self.pilot.pause(0.01)

    async def paste(self, text):
        self.app.post_message(Paste(text))
        await self.pilot.pause(0.01)

    async def send(self, text):
        await self.type(text)
        await self.press("enter")

    async def sees(self, *words, gone=(), seconds=60):
        deadline = time.monotonic() + seconds
        while True:
            screen = self.screen
            if all(it in screen for it in words) and not any(it in screen for it in gone):
                return screen
            assert time.monotonic() < deadline, f"waited for {words}, without {gone}:\n{screen}"
            await asyncio.sleep(0.03)

    async def rests(self, *words):
        """Wait for the words, and for the turn to be over."""
        await self.sees(*words, "Ask, or describe", gone=["esc stops"])
        async with asyncio.timeout(60):  # a quick turn can be over before its first frame
            while self.app.home._frame:
                await asyncio.sleep(0.03)
        await self.pilot.pause(0.01)
        return self.screen

    async def leaves(self):
        async with asyncio.timeout(60):
            while self.app.return_code is None:
                await asyncio.sleep(0.03)
        assert self.app.return_code == 0

    async def click(self, words):
        lines = self.screen.split("\n")
        y = max(at for at, line in enumerate(lines) if words in line)
        await self.pilot.click(offset=(lines[y].index(words), y))


def _same_width(words):
    return lambda found: words.ljust(len(found[0]))


@contextlib.asynccontextmanager
async def terminal(size=(80, 24), **settings):
    app = Terminal(**settings)
    app.animation_level = "none"
    async with app.run_test(size=size) as pilot:
        yield User(app, pilot)
