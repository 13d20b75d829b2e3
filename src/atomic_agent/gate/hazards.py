"""Commands that deserve a category of their own, and the few that never run on the host."""

import os
import re

from atomic_agent.gate.rules import program

# Most lines name none of these, and need not be parsed.
SUSPECT = (
    r"(?i)\b(rm|dd|mkfs|sudo|doas|su|curl|wget|p?kill|killall|publish|upload|release"
    r"|push|pull|fetch|clone|reset|clean|shred|shutdown|reboot)\b|:\(\)"
)
# From the most serious down. Each is matched at the start of one command's words.
KINDS = {
    "catastrophic": r"mkfs\b|dd .*\bof=/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk)",
    "shell_dangerous": r"(sudo|doas|su|dd|shred|shutdown|reboot) |rm (.* )?-(\w*[rR]|-recursive)"
    r"|git (.* )?(reset (.* )?--hard|clean (.* )?-\w*f|push (.* )?(-f |--force|--delete|\+))",
    "publish": r"(npm|pnpm|yarn|cargo|uv|poetry) publish |twine upload |docker push |gh release ",
    "git_remote": r"git (-\S+ (\S+ )?){0,4}(push|pull|fetch|clone) ",
    "proc_kill": r"(p?kill|killall) ",
}
FORK_BOMB = r":\(\)\s*\{\s*:\s*\|\s*:\s*&"


def kind(command: str, home: str) -> str:
    """The approval category of a line that is to run on the host, or "catastrophic"."""
    if not re.search(SUSPECT, command):
        return "shell"
    from atomic_agent.gate.shell import SHELLS, parse

    commands = [(program(words[0]), *words[1:]) for words in parse(command).reached]
    programs = {words[0] for words in commands}
    if ":" in programs and re.search(FORK_BOMB, command):
        return "catastrophic"
    if any(words[0] == "rm" and _everything(words[1:], home) for words in commands):
        return "catastrophic"
    spelt = [" ".join(words[:200]) + " " for words in commands]
    found = [name for name, pattern in KINDS.items() if any(re.match(pattern, it) for it in spelt)]
    if "catastrophic" not in found and programs & {"curl", "wget"} and programs & SHELLS:
        return "shell_dangerous"
    return found[0] if found else "shell"


def _everything(arguments: tuple[str, ...], home: str) -> bool:
    wholes = {"/", "~", "$HOME", "${HOME}", "/home", "/Users", "/etc", "/usr", home}
    targets = {os.path.normpath(it.removesuffix("*") or ".") for it in arguments}
    recursive = any(re.match(r"-\w*[rR]|--recursive", it) for it in arguments)
    return recursive and not wholes.isdisjoint(targets)
