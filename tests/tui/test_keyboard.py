from hypothesis import given
from hypothesis import strategies as st
from textual.events import Paste

from atomic_agent.tui.keyboard import Keyboard

PIECES = ["\x1b[31m", "\x1b", "\r", "\x1b[20", "\x1b[200~", "!rm x", "日本"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(1, 40))
def test_a_paste_is_never_keys_however_it_is_read(text, size):
    keyboard, data = Keyboard(), f"a\x1b[200~{text}\x1b[201~b" * 2
    events = [it for at in range(0, len(data), size) for it in keyboard.feed(data[at : at + size])]
    assert [it.text if isinstance(it, Paste) else it.key for it in events] == ["a", text, "b"] * 2
