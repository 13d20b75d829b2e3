"""How much a passing check proves, given what the task changed."""

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Sequence

from atomic_agent.core.events import TaskStatus
from atomic_agent.core.text import listed
from atomic_agent.workspace.entries import Blobs, Change, Entry

TEST = re.compile(
    r"(^|/)(test_[^/]*|tests?\.\w+)$|[._-]((unit)?test|spec)s?\.\w+$|[a-z](?-i:Tests?)\.\w+$"
    r"|\.(bats|feature|golden|snap|t)$",
    re.IGNORECASE,
)
AMONG_TESTS = re.compile(
    r"(^|/)(__)?(tests?|specs?|testdata|fixtures|e2e|cypress|snapshots__|mocks__)(__)?/",
    re.IGNORECASE,
)
# These steer a test runner, so even a new one can turn a failure into a pass.
RUNNER = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|phpunit\.xml[^/]*"
    r"|(site|user)customize\.py|(jest|vitest|playwright|karma)\.conf[^/]*|\.mocharc[^/]*|\.rspec)$"
    r"|^(pytest|unittest)(\.py$|/)"
)
# So do these for a check that runs their program.
CONFIGURED = {
    r"ruff|lint": r"\.?ruff\.toml",
    r"mypy|pyright|typecheck": r"\.?mypy\.ini|pyrightconfig\.json",
    r"flake8|(py)?lint": r"\.flake8|\.?pylintrc",
    r"(es)?lint|biome": r"\.eslint(rc.*|ignore)|eslint\.config\..*|biome\.jsonc?",
    r"tsc|type-?check": r"tsconfig.*\.json",
    r"clippy|lint": r"\.?clippy\.toml|\.golangci\..*",
    r"p?npm": r"\.npmrc",
    r"make": r"GNUmakefile",
}
LINTERS = ("ruff", "mypy", "pyright", "flake8", "pylint")
INLINE = {
    ".rs": re.compile(rb"^#\[(?:cfg\(test\)\]\s*(?:pub )?mod \w+ \{|test\]).*?^\}", re.M | re.S),
    ".py": re.compile(rb"^[ \t]*>>> .*(?:\n[ \t]*(?![ \t\r]|\"{3}|'{3}).+)*", re.M),  # doctests
}
# These say how a project is built and tested both, so only their lines about tests count.
BUILD = re.compile(
    r"CMakeLists\.txt|meson\.build|Makefile\.am|Cargo\.toml|pom\.xml|build\.gradle(\.kts)?"
    r"|vite\.config\.\w+|deno\.jsonc?|Rakefile|[Jj]ustfile"
)
ABOUT_TESTS = re.compile(rb"(?<![A-Za-z])(?:tests?|TESTS?)|Test")
SCRIPT = re.compile(
    r"(?<![a-z])(pre|post|run|self|smoke|type|unit)?(test|check|verify|spec|expected|golden)s?"
    r"(?![a-z]|.*\.md$)",
    re.IGNORECASE,
)


def judge(
    changes: Sequence[Change], checks: Sequence[str], failed_before: bool, blobs: Blobs
) -> tuple[TaskStatus, str]:
    """The status of a task whose checks, given as their commands, all pass, and the reason."""
    files = [change for change in changes if change.is_file]
    if not checks:
        return "unverified", "It has no checks."
    commands = "\n".join(checks)
    own = [it for it in files if _is_test(it.path, commands)]
    edited = [it.path for it in files if _edits_tests(it, commands, blobs)]
    # With no new test to serve, a new module among the tests can only steer the old ones.
    if own and not any(TEST.search(it.path) or it.path in commands for it in own):
        edited += [it.path for it in own if not it.old and _steers(it, blobs)]
    if edited:
        return "unverified", f"It edited tests or their configuration: {listed(edited, 3)}."
    if not failed_before:
        return "unverified", "Its checks passed before it, too."
    names = listed([it.path for it in own], 3)
    return "verified", f"It wrote its own tests: {names}." if own else ""


def _steers(change: Change, blobs: Blobs) -> bool:
    loaded = change.path.endswith(".py") or "__mocks__/" in change.path
    return loaded and bool(AMONG_TESTS.search(change.path) and blobs.size(change.new))


def _runs(program: str, commands: str) -> bool:
    return bool(re.search(rf"(?<![\w.])({program})(?![\w.])", commands))


def _edits_tests(change: Change, commands: str, blobs: Blobs) -> bool:
    name = os.path.basename(change.path)
    if RUNNER.search(change.path):
        return True
    if any(re.fullmatch(it, name) and _runs(by, commands) for by, it in CONFIGURED.items()):
        return True
    if name in ("pyproject.toml", "setup.cfg", "package.json"):
        try:
            old, new = (_settings(name, it, commands, blobs) for it in (change.old, change.new))
            return old != new and (change.old is not None or name != "package.json")
        except (ValueError, AttributeError):
            return True
    if change.old is None:
        return False
    if (recipes := re.fullmatch("(make|just)file", name.lower())) and _runs(recipes[1], commands):
        return True
    if _is_test(change.path, commands):
        return True
    if BUILD.fullmatch(name):
        return _about_tests(change.old, blobs) != _about_tests(change.new, blobs)
    return bool(_inline(name, change.old, blobs) - _inline(name, change.new, blobs))


def _is_test(path: str, commands: str) -> bool:
    name = os.path.basename(path)
    named = SCRIPT.search(name) and name in commands
    return bool(named or TEST.search(path) or AMONG_TESTS.search(path))


def _inline(name: str, entry: Entry | None, blobs: Blobs) -> Counter[bytes]:
    """The lines of the tests that a source file holds itself."""
    pattern = INLINE.get(os.path.splitext(name)[1])
    tests = pattern.findall(blobs.read(entry)) if pattern and entry else []
    return Counter(filter(None, (line.strip() for it in tests for line in it.splitlines())))


def _about_tests(entry: Entry | None, blobs: Blobs) -> list[bytes]:
    lines = blobs.read(entry).splitlines() if entry else []
    return [line.strip() for line in lines if ABOUT_TESTS.search(line)]


def _settings(name: str, entry: Entry | None, commands: str, blobs: Blobs) -> object:
    """The part of a project file that concerns its tests, or what else the checks run."""
    tools = ["pytest", *(it for it in LINTERS if _runs(f"{it}|lint", commands))]
    text = blobs.read(entry).decode("utf-8-sig") if entry else ""
    if name == "setup.cfg":
        return re.findall(rf"^\[(?:tool:)?(?:{'|'.join(tools)})(?:(?!^\[).)*", text, re.M | re.S)
    if name == "pyproject.toml":
        return list(map(tomllib.loads(text).get("tool", {}).get, tools))
    package = json.loads(text or "{}")
    scripts = {
        key: script
        for key, script in package.get("scripts", {}).items()
        if SCRIPT.search(key) or _runs(re.escape(key), commands)
    }
    return scripts, [package.get(key) for key in ("jest", "mocha", "ava")]
