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
    r"(^|/)(tests?|__tests__|specs?|testdata|__snapshots__|__mocks__|e2e|cypress)/"
    r"|\.(bats|feature|golden|snap)$"
    r"|(^|/)(test_[^/]*|tests?\.\w+)$|[._-](test|spec)s?\.\w+$|[a-z](?-i:Tests?)\.\w+$",
    re.IGNORECASE,
)
# These steer a test runner, so even a new one can turn a failure into a pass.
RUNNER = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|phpunit\.xml[^/]*"
    r"|(site|user)customize\.py|(jest|vitest|playwright|karma)\.conf[^/]*|\.mocharc[^/]*|\.rspec)$"
    r"|^(pytest|unittest)(\.py$|/)"
)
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
SCRIPT = re.compile("test|check|verify|spec", re.IGNORECASE)


def judge(
    changes: Sequence[Change], checks: Sequence[str], failed_before: bool, blobs: Blobs
) -> tuple[TaskStatus, str]:
    """The status of a task whose checks, given as their commands, all pass, and the reason."""
    files = [change for change in changes if change.is_file]
    if not checks:
        return "unverified", "It has no checks."
    commands = "\n".join(checks)
    if edited := [it.path for it in files if _edits_tests(it, commands, blobs)]:
        return "unverified", f"It edited tests or their configuration: {listed(edited, 3)}."
    if not failed_before:
        return "unverified", "Its checks passed before it, too."
    own = [change.path for change in files if _is_test(change.path, commands)]
    return "verified", f"It wrote its own tests: {listed(own, 3)}." if own else ""


def _edits_tests(change: Change, commands: str, blobs: Blobs) -> bool:
    name = os.path.basename(change.path)
    if RUNNER.search(change.path):
        return True
    if name in ("pyproject.toml", "setup.cfg", "package.json"):
        try:
            return _settings(name, change.old, blobs) != _settings(name, change.new, blobs) and (
                change.old is not None or name != "package.json"
            )
        except (ValueError, AttributeError):
            return True
    if change.old is None:
        return False
    if name.casefold() in ("makefile", "gnumakefile") and re.search(r"\bmake\b", commands):
        return True
    if _is_test(change.path, commands):
        return True
    if BUILD.fullmatch(name):
        return _about_tests(change.old, blobs) != _about_tests(change.new, blobs)
    return bool(_inline(name, change.old, blobs) - _inline(name, change.new, blobs))


def _is_test(path: str, commands: str) -> bool:
    name = os.path.basename(path)
    return bool(TEST.search(path) or (SCRIPT.search(name) and name in commands))


def _inline(name: str, entry: Entry | None, blobs: Blobs) -> Counter[bytes]:
    """The lines of the tests that a source file holds itself."""
    pattern = INLINE.get(os.path.splitext(name)[1])
    tests = pattern.findall(blobs.read(entry)) if pattern and entry else []
    return Counter(filter(None, (line.strip() for it in tests for line in it.splitlines())))


def _about_tests(entry: Entry | None, blobs: Blobs) -> list[bytes]:
    lines = blobs.read(entry).splitlines() if entry else []
    return [line.strip() for line in lines if ABOUT_TESTS.search(line)]


def _settings(name: str, entry: Entry | None, blobs: Blobs) -> object:
    """The part of a project file that concerns its tests."""
    text = blobs.read(entry).decode("utf-8-sig") if entry else ""
    if name == "setup.cfg":
        return re.findall(r"^\[tool:pytest\](?:(?!^\[).)*", text, re.MULTILINE | re.DOTALL)
    if name == "pyproject.toml":
        return tomllib.loads(text).get("tool", {}).get("pytest")
    package = json.loads(text or "{}")
    scripts = {key: it for key, it in package.get("scripts", {}).items() if SCRIPT.search(key)}
    return scripts, [package.get(key) for key in ("jest", "mocha", "ava")]
