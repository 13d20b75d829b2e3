"""The command. Each subcommand is a module, loaded on demand, with `arguments` and `main`."""

import gc
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

COMMANDS = {
    "tui": "Open the terminal UI, which is also the default",
    "run": "Run one turn and print its answer",
    "demo": "Run one real Fusion turn on a scratch example project",
    "undo": "Take back the latest turn's changes",
    "memory": "Show or change what the agent remembers",
    "skill": "Manage skills, and trust a project",
    "mcp": "Manage MCP servers",
    "changes": "List, show, apply or discard change sets",
    "sessions": "List, search, show, export or delete conversations",
    "usage": "Show what was spent, by day, model and project",
    "key": "List, save or remove providers' keys",
    "login": "Sign in with ChatGPT, to use your plan",
    "task": "Run work in the background, now or on a schedule",
    "desktop": "Open the desktop app",
    "acp": "Speak the Agent Client Protocol, for editors and hosts",
    "serve": "Run turns behind an OpenAI-style endpoint",
    "hosted": "Serve the Planner: a team writes a plan with the agent",
    "models": "Download, choose, start and stop local models",
    "import": "Bring skills, memory, servers and conversations from another agent",
    "telegram": "Chat with the agent from your phone",
    "config": "Show or change the configuration",
    "doctor": "Check what works on this machine",
    "completion": "Print a script that completes commands in your shell",
}
EXTRAS = {"demo": "local", "models": "local", "run": "local", "desktop": "desktop"}
EXTRAS |= dict.fromkeys(("task", "serve", "acp", "telegram", "hosted"), "server")


def main() -> int:
    gc.disable()  # start-up makes many objects and no garbage
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by some schedulers
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a character of ours
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _leave(_dispatch(_command_line(sys.argv[1:])))
    except KeyboardInterrupt:
        print("atomic-agent: Stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141


def _command_line(argv: list[str]) -> list[str]:
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version")):
        return ["tui", *argv]
    return [*argv[1:], "--help"] if argv[0] == "help" and argv[1:] else argv


def _leave(code: int) -> int:
    """Exit without freeing each object in turn, which is a tenth of a short run's CPU time."""
    import atexit
    import threading

    if threading.active_count() > 1:  # Python waits for those that it must
        return code
    atexit._run_exitfuncs()
    try:
        sys.stdout.flush()  # standard error has none waiting, since it is written by the line
    except OSError:
        code = code or 1
    os._exit(code)


def _dispatch(argv: list[str]) -> int:
    if argv[0] in ("run", "tui", "acp"):
        from atomic_agent.cli.startup import load_libraries

        load_libraries()
    import sqlite3
    from importlib import import_module

    from atomic_agent.cli.output import fail, note
    from atomic_agent.cli.parser import overview, parser_for
    from atomic_agent.core.errors import AgentError, UsageError
    from atomic_agent.core.extras import needs
    from atomic_agent.store.state import state_folder
    from atomic_agent.workspace.folder import repair

    if argv[0] not in COMMANDS:
        overview(COMMANDS, argv[0])
    try:
        with needs(EXTRAS.get(argv[0], "all")):
            module = import_module(module_name(argv[0]))
            options = parser_for(argv[0], COMMANDS[argv[0]], module).read(argv[1:])
            gc.freeze()
            gc.enable()
            # A dry run promises to write nothing at all.
            for text in [] if getattr(options, "dry_run", False) else repair(state_folder()):
                note(text)
            return int(module.main(options) or 0)
    except AgentError as error:
        return fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        raise
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 40, 0) : error.end + 20]
        return fail(f"{near!r} is not UTF-8 text. Retype it, or rename the file or folder.", 2)
    except (OSError, sqlite3.Error) as error:
        return fail(str(error), 1)


def parsers() -> "dict[str, ArgumentParser]":
    """Every command's parser. One whose extra is missing has no options."""
    from importlib import import_module

    from atomic_agent.cli.parser import Parser, parser_for

    found: dict[str, ArgumentParser] = {}
    for name, summary in COMMANDS.items():
        try:
            found[name] = parser_for(name, summary, import_module(module_name(name)))
        except ModuleNotFoundError:
            found[name] = Parser(prog=f"atomic-agent {name}", description=f"{summary}.")
    return found


def module_name(command: str) -> str:
    return f"{__name__}.{'imports' if command == 'import' else command}"
