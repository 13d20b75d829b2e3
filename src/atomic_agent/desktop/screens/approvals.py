"""Settings: the approval level and the rules."""

import os

from msgspec.structs import replace

from atomic_agent.desktop.desk import Desk
from atomic_agent.gate.rules import Rule
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.config import load_config, set_value


async def listing(desk: Desk, folder: str | None) -> object:
    files = _files(desk, folder)
    rules = files.current()
    return {
        "level": load_config(desk.state).approval_level,
        "rules": files.listed(),
        "problems": list(filter(None, [rules.broken, *rules.warnings])),
    }


async def set_level(desk: Desk, level: int) -> None:
    set_value(desk.state, ["approval_level"], level)
    desk.reconfigure()


async def add(desk: Desk, rule: Rule, folder: str | None) -> None:
    if rule.path and folder:  # saved as it is, a relative path would count in every project
        rule = replace(rule, path=os.path.join(folder, os.path.expanduser(rule.path)))
    _files(desk, folder).add(rule)


async def remove(desk: Desk, id: str, folder: str | None) -> None:
    _files(desk, folder).remove(id)


def _files(desk: Desk, folder: str | None) -> RuleFiles:
    return RuleFiles(desk.state, folder or os.path.expanduser("~"))
