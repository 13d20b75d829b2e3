"""`atomic-agent skill`."""

import argparse

from msgspec.structs import asdict

from atomic_agent.cli.options import json_option, workspace_option
from atomic_agent.cli.output import note, say, say_json, say_table
from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.text import line
from atomic_agent.knowledge.installing import install, uninstall
from atomic_agent.knowledge.skills import Skill, skill_text
from atomic_agent.knowledge.trust import Trust, all_skills
from atomic_agent.store.state import state_folder
from atomic_agent.workspace.folder import existing_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_subparsers(dest="action", required=True).add_parser
    listing = action("list", help="show your skills and the project's")
    show = action("show", help="print a skill")
    show.add_argument("name", help="as in `skill list`")
    adding = action("install", help="install one skill, or all that a source holds")
    adding.add_argument("source", help="a folder, or a git URL with an optional #PATH")
    adding.add_argument("--overwrite", action="store_true", help="replace one of the same name")
    removing = action("uninstall", help="delete one of your skills")
    removing.add_argument("name", help="as in `skill list`")
    project = action("project", help="trust a project's rules, skills, checks and MCP servers")
    text = "on trusts them as they are now; with neither, they are listed"
    project.add_argument("switch", nargs="?", choices=("on", "off"), help=text)
    for it in (listing, show, project):
        workspace_option(it)
        json_option(it)


def main(options: argparse.Namespace) -> None:
    state = state_folder()
    if options.action == "install":
        return _install(state, options.source, options.overwrite)
    if options.action == "uninstall":
        uninstall(state, options.name)
        return say(f"Uninstalled {options.name}.")
    root = existing_folder(options.workspace or ".")
    if options.action == "project":
        return _project(Trust(state, root), options.switch, options.json)
    skills = all_skills(state, root)
    if options.action == "show":
        return _show(skills, options.name, options.json)
    if options.json:
        return say_json(skills)
    rows = [(it.id, "project" if it.project else "user", _summary(it)) for it in skills]
    return say_table(rows, "No skills yet. Add one with: atomic-agent skill install FOLDER")


def _install(state: str, source: str, overwrite: bool) -> None:
    results = install(state, source, overwrite)
    for skill in (it for it in results if not it.problem):
        say(f"Installed {skill.id}.")
    if problems := [it.problem for it in results if it.problem]:
        raise AgentError("\n".join(problems))


def _summary(skill: Skill) -> str:
    return (
        f"Not loaded: {skill.path}: {skill.problem}" if skill.problem else line(skill.description)
    )


def _show(skills: list[Skill], name: str, as_json: bool) -> None:
    named = [skill for skill in skills if skill.id.lower() == name.lower()]
    if not named:
        raise UsageError(f"There is no skill {name}. See `atomic-agent skill list`.")
    skill = min(named, key=lambda it: bool(it.problem))
    if as_json:
        return say_json(asdict(skill) | {"text": skill_text(skill.path)})
    note(_summary(skill) if skill.problem else skill.path)
    return say(skill_text(skill.path).rstrip())


def _project(trust: Trust, switch: str | None, as_json: bool) -> None:
    if switch == "on":
        trust.grant(trust.items())
    elif switch == "off":
        trust.withdraw()
    items = trust.items()
    if as_json:
        return say_json(items)
    rows = [(it.id, it.problem or ("trusted" if it.trusted else "not trusted")) for it in items]
    return say_table(rows, f"{trust.root} has no rules, skills, checks or MCP servers to trust.")
