"""The decision: one pure function of role, mode, level, rules and call."""

from msgspec import Struct

from atomic_agent.core.events import Mode, Role
from atomic_agent.core.tool import Effect, Intent
from atomic_agent.core.workspace import Confinement, Grant, protected, shown, within
from atomic_agent.gate.rules import Rules, Verdict

YOU_PLAN = "You plan; workers write. Put this change in fusion_delegate."
PLAN_MODE = "Plan mode changes nothing. Describe the change, and the user can switch mode."

# The approval level from which a category runs unasked. Any other needs level 5.
LEVELS = {"fs_write_workspace": 2, "fs_write_home": 3, "http": 3, "shell": 4}


class Policy(Struct, frozen=True):
    """What the user has set, and where things are."""

    mode: Mode = "default"
    level: int = 1
    rules: Rules = Rules()
    root: str = ""
    home: str = ""
    state: str = ""


class Decision(Struct, frozen=True):
    verdict: Verdict
    reason: str
    category: str | None = None
    grant: Grant = Grant()  # what the call gets, if it runs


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
    category = _category(policy, intent)
    rule = policy.rules.match(tool, category, intent, policy.root)
    if rule and rule.decision == "deny":
        note = f" ({rule.note})" if rule.note else ""
        return Decision("deny", f"The user's rules deny this{note}. Do not work around it.")
    if policy.rules.broken and intent.effect != "read":
        return Decision("deny", policy.rules.broken)

    confinement = _confinement(role, policy.mode, intent) if intent.effect == "command" else None
    grant = Grant(
        read=intent.paths if intent.effect == "read" else (),
        write=intent.paths if intent.effect == "write" else (),
        commands=confinement,
        network=intent.reach is not None,
        hidden=policy.rules.hidden(policy.root),
    )
    if policy.mode == "bypass":
        return Decision("allow", "bypass mode", category, grant)
    if role == "worker" and intent.effect == "write":
        return Decision("allow", "inside a view", category, grant)
    if rule:
        return Decision(rule.decision, "a rule", category, grant)
    if category is None or (confinement in ("throwaway", "confined") and not intent.reach):
        return Decision("allow", "needs no approval", category, grant)
    level = max(policy.level, 2) if policy.mode == "auto" else policy.level
    verdict: Verdict = "allow" if level >= LEVELS.get(category, 5) else "ask"
    return Decision(verdict, f"approval level {level}", category, grant)


def _too_far(role: Role, policy: Policy, intent: Intent) -> str | None:
    if intent.reach and role == "planner":
        return "Your commands get no more reach. Give this to a worker in fusion_delegate."
    if intent.reach and policy.mode == "plan":
        return PLAN_MODE
    if role == "worker" and intent.reach == "host":
        return 'Workers cannot reach the host. Use reach "network", or do without.'
    if role == "worker" and intent.effect == "write" and not _inside(policy, intent):
        return "Workers write only inside the workspace, and never in .git or .atomic-agent."
    return None


def _confinement(role: Role, mode: Mode, intent: Intent) -> Confinement:
    if role == "worker":
        return "confined"
    if role == "planner" or mode == "plan":
        return "throwaway"
    return "confined" if mode == "auto" and intent.reach != "host" else "host"


def _inside(policy: Policy, intent: Intent) -> bool:
    return all(
        within(path, policy.root)
        and not protected(shown(path, policy.root))
        and not (policy.state and within(path, policy.state))
        for path in intent.paths
    )


def _category(policy: Policy, intent: Intent) -> str | None:
    if intent.category:
        return intent.category
    match intent.effect:
        case "read":
            return None if _inside(policy, intent) else "fs_read_outside"
        case "write" if _inside(policy, intent):
            return "fs_write_workspace"
        case "write" if any(protected(it) or within(it, policy.state) for it in intent.paths):
            return "trust_config"
        case "write" if all(within(path, policy.home) for path in intent.paths):
            return "fs_write_home"
        case "command":
            return "shell"
        case "delegate" | "remember":
            return None
        case _:
            return "other"
