"""The keys, which `/help` lists after the commands."""

from msgspec.structs import replace

from atomic_agent.commands.results import Result, Row

KEYS = {
    "/quit": "Leave; so do ctrl+d, and ctrl+c twice",
    "enter": "Send; during a turn, steer it",
    "ctrl+j": "New line; so do shift+enter, and \\ before enter",
    "↑ ↓": "What you sent before",
    "ctrl+g": "Write the message in $EDITOR",
    "esc": "Stop the turn, workers included",
    "shift+tab": "Switch mode: default, auto, plan",
    "ctrl+t": "Open the Fusion board's tasks",
    "ctrl+o": "Unfold or fold all output; a click does one",
    "pgup pgdn": "Scroll; ctrl+home and ctrl+end go to the ends",
    "@": "Complete a file's name",
    "!COMMAND": "Run it yourself; the model sees its output",
    "!!COMMAND": "The same, but the model sees nothing",
}


def with_keys(commands: Result) -> Result:
    return replace(
        commands, title="Commands and keys", rows=commands.rows + tuple(map(Row, KEYS.items()))
    )
