"""The decision: one pure function of role, mode, level, rules and call."""

import os
from functools import lru_cache

from msgspec import Struct

from atomic_agent.core.events import Mode, Role
from atomic_agent.core.private import CREDENTIALS, secret
from atomic_agent.core.tool import Effect, Intent
from atomic_agent.core.workspace import Confinement, Grant, protected, shown, within
from atomic_agent.gate.rules import Rule, Rules, Verdict

YOU_PLAN = "You plan; workers write. Put this change in fusion_delegate."
PLAN_MODE = "Plan mode changes nothing. Describe the change, and the user can switch mode."
CATASTROPHIC = "That command could destroy the system or the home folder, so it never runs."

# The approval level from which each category runs unasked.
LEVELS = {
    "fs_write_workspace": 2,
    **dict.fromkeys(("fs_write_home", "fs_trash", "http"), 3),
    **dict.fromkeys(("shell", "network", "script", "proc_kill", "git_remote", "publish"), 4),
    "fusion_fanout": 4,
    **dict.fromkeys(("fs_read_outside", "state_secret", "trust_config", "shell_dangerous"), 5),
    **dict.fromkeys(("email", "browser_nonweb", "local_network", "other"), 5),
}
# No rule and no earlier answer allows these.
NEVER_AHEAD = ("trust_config", "email", "fusion_fanout")


class Policy(Struct, frozen=True):
    """What the user has set, and where things are."""

    mode: Mode = "default"
    level: int = 1
    rules: Rules = Rules()
    root: str = ""
    home: str = ""
    state: str = ""
    unconfinable: str | None = None  # why nothing confines commands on this system


class Decision(Struct, frozen=True):
    verdict: Verdict
    reason: str
    category: str | None = None
    grant: Grant = Grant()  # what the call gets, if it runs
    lasting: bool = False  # an allow rule would spare the user this question


def forbidden(role: Role, mode: Mode, effect: Effect) -> str | None:
    """Why no call with this effect can run, whatever its arguments."""
    if effect in ("read", "command"):
        return None
    if role == "planner" and effect != "delegate":
        return YOU_PLAN
    if effect == "delegate" and role in ("worker", "action"):
        return "Workers cannot delegate. Do the task yourself."
    return PLAN_MODE if mode == "plan" else None


def decide(role: Role, policy: Policy, tool: str, intent: Intent) -> Decision:
    if reason := forbidden(role, policy.mode, intent.effect) or _too_far(role, policy, intent):
        return Decision("deny", reason)
    grant = _grant(role, policy, intent)
    exposed = grant.commands == "host" or grant.unconfined
    category = _category(policy, intent, exposed)
    if category == "catastrophic":
        return Decision("deny", CATASTROPHIC)
    rule = _rule(policy, tool, category, intent, exposed)
    if rule and rule.decision == "deny":
        note = f" ({rule.note})" if rule.note else ""
        return Decision("deny", f"The user's rules deny this{note}. Do not work around it.")
    if policy.rules.broken and intent.effect != "read":
        return Decision("deny", policy.rules.broken)

    if policy.mode == "bypass":
        return Decision("allow", "bypass mode", category, grant)
    if role == "worker" and intent.effect == "write" and category != "state_secret":
        unread = policy.rules.paths("read", policy.root, "ask")
        if not any(within(path, it) for path in intent.paths for it in unread):
            return Decision("allow", "inside a view", category, grant)
    if rule and not (rule.decision == "allow" and category in NEVER_AHEAD):
        return Decision(rule.decision, "a rule", category, grant)
    if category is None or (grant.commands and not exposed and not grant.network):
        return Decision("allow", "needs no approval", category, grant)
    level = max(policy.level, 2) if policy.mode == "auto" else policy.level
    verdict: Verdict = "allow" if level >= LEVELS.get(category, 5) else "ask"
    lasting = category not in NEVER_AHEAD
    return Decision(verdict, f"approval level {level}", category, grant, lasting)


def _too_far(role: Role, policy: Policy, intent: Intent) -> str | None:
    if intent.reach and role == "planner":
        return "Your commands get no more reach. Give this to a worker in fusion_delegate."
    if intent.reach and policy.mode == "plan":
        return PLAN_MODE
    if role == "worker" and intent.reach == "host":
        return (
            'Workers get neither the host nor the background. Use reach "network", or do without.'
        )
    if role == "worker" and intent.effect == "write" and not _inside(policy, intent):
        return "Workers write only inside the workspace, and never in .git or .atomic-agent."
    read_only = role == "planner" or policy.mode == "plan"
    if policy.unconfinable and intent.effect == "command" and read_only:
        return f"Use fs_read and fs_search: your commands cannot run. {policy.unconfinable}"
    return None


def _confinement(role: Role, policy: Policy, intent: Intent) -> Confinement:
    if role == "worker":
        return "confined"
    if role == "planner" or policy.mode == "plan":
        return "throwaway"
    confined = policy.mode == "auto" and intent.reach != "host" and not policy.unconfinable
    return "confined" if confined else "host"


def _grant(role: Role, policy: Policy, intent: Intent) -> Grant:
    if intent.effect == "write":
        return Grant(write=intent.paths)
    if intent.effect != "command" and not (intent.effect == "read" and intent.paths):
        return Grant()
    commands = _confinement(role, policy, intent) if intent.effect == "command" else None
    # What would need an approval is closed to whatever runs without one.
    denials = commands == "host" or policy.mode == "bypass"
    verdicts: tuple[Verdict, ...] = ("deny",) if denials else ("deny", "ask")
    hidden = policy.rules.paths("read", policy.root, *verdicts)
    allowed = policy.rules.paths("read", policy.root, "allow")
    visible = [path for path in allowed if not any(within(path, it) for it in hidden)]
    if commands != "host":
        private = _private(policy.root, policy.home, policy.state)
        hidden += [it for it in private if it not in visible]
    if commands is None:
        hidden = [it for it in hidden if not any(within(path, it) for path in intent.paths)]
        return Grant(read=intent.paths, hidden=tuple(hidden), visible=tuple(visible))
    return Grant(
        commands=commands,
        network=intent.reach is not None,
        hidden=tuple(hidden),
        locked=tuple(policy.rules.paths("write", policy.root, *verdicts)),
        visible=tuple(visible),
        unconfined=bool(policy.unconfinable) and commands != "host",
    )


def _rule(
    policy: Policy, tool: str, category: str | None, intent: Intent, exposed: bool
) -> Rule | None:
    rule = policy.rules.match(tool, category, intent, policy.root)
    if not (exposed and intent.command) or (rule and rule.decision == "deny"):
        return rule
    # Not every system can hide a path from such a command, so it may not name one either.
    for verdict in ("deny", "ask"):
        if closed := policy.rules.paths("read", policy.root, verdict):
            from atomic_agent.gate.shell import parse

            words = {word for words in parse(intent.command).reached for word in words}
            words = {policy.home + it[1:] if it.startswith("~/") else it for it in words}
            named = {os.path.normpath(os.path.join(policy.root, word)) for word in words}
            if any(within(path, it) for path in named for it in closed):
                return Rule(verdict)
    return rule


@lru_cache(8)
def _private(root: str, home: str, state: str) -> tuple[str, ...]:
    credentials = [os.path.normpath(os.path.join(home, it)) for it in CREDENTIALS if home]
    # A workspace that lies in the state folder, as a demonstration's may, is still a workspace.
    return (*credentials, state) if state and not within(root, state) else tuple(credentials)


def _secret(policy: Policy, intent: Intent) -> bool:
    private = _private(policy.root, policy.home, policy.state)
    return any(
        secret(shown(path, policy.root)) or any(within(path, it) for it in private if it in path)
        for path in intent.paths
    )


def _in_state(policy: Policy, path: str) -> bool:
    ours = within(policy.root, policy.state) and within(path, policy.root)
    return bool(policy.state) and within(path, policy.state) and not ours


def _inside(policy: Policy, intent: Intent) -> bool:
    return all(
        within(path, policy.root)
        and not protected(shown(path, policy.root))
        and not _in_state(policy, path)
        for path in intent.paths
    )


def _category(policy: Policy, intent: Intent, exposed: bool) -> str | None:
    if intent.category:
        return intent.category
    paths, skills = intent.paths, os.path.join(policy.state, "skills")
    match intent.effect:
        case "read" if all(within(it, skills) and not secret(it) for it in paths):
            return None
        case "read" if _secret(policy, intent):
            return "state_secret"
        case "read":
            return None if _inside(policy, intent) else "fs_read_outside"
        case "write" if any(
            protected(shown(it, policy.root)) or _in_state(policy, it) for it in paths
        ):
            return "trust_config"
        case "write" if _secret(policy, intent):
            return "state_secret"
        case "write" if _inside(policy, intent):
            return "fs_write_workspace"
        case "write" if all(within(path, policy.home) for path in paths):
            return "fs_write_home"
        case "command" if exposed:
            from atomic_agent.gate.hazards import kind

            return kind(intent.command or "", policy.home)
        case "command":
            return "network" if intent.reach else "shell"
        case "delegate" | "remember":
            return None
        case _:
            return "other"
