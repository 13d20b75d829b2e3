"""The manual's examples go through the real parsers and loaders, and its links lead somewhere."""

import json
import re
import shlex
from ast import PyCF_ALLOW_TOP_LEVEL_AWAIT
from pathlib import Path

import msgspec
import pytest
from markdown_it import MarkdownIt
from support.reference import PAGE, reference
from support.scripted import delegate, task, write

from atomic_agent import Harness, HostTool
from atomic_agent.cli import parsers
from atomic_agent.cli.parser import actions
from atomic_agent.fusion.plan import Plan
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.config import parse_config
from atomic_agent.testing import ScriptedModel
from atomic_agent.testing import call as calling

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): MarkdownIt("commonmark").enable("table").parse(path.read_text())
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
}


def blocks(*languages):
    return [
        (page, token.content)
        for page, tokens in PAGES.items()
        for token in tokens
        if token.type == "fence" and token.info in languages
    ]


def inline(page, *kinds):
    return [it for token in PAGES[page] for it in token.children or () if it.type in kinds]


def each(cases):
    assert cases
    return pytest.mark.parametrize(("page", "text"), cases, ids=[page for page, _ in cases])


def commands(text):
    """The words after each `atomic-agent` that a shell would run."""
    for line in text.replace("\\\n", " ").splitlines():
        start = r"(?:^|[|;&$] |\$\(|=\S* |uvw? run (?:\S+ )*?)(?:atomic-agent|atag)(?= |$)"
        for found in re.finditer(start, line):
            lexer = shlex.shlex(line[found.end() :], posix=True, punctuation_chars=True)
            lexer.whitespace_split, words = True, []
            while (word := lexer.get_token()) is not None and word.strip("|&;<>()") != "":
                words.append(word)
            yield words if words and not words[0].startswith("-") else ["tui", *words]


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "Run: uv run python tests/support/reference.py"


def test_command_lines_parse():
    known, wrong = parsers(), []
    lines = [(page, it) for page, text in blocks("sh", "console") for it in commands(text)]
    for page, (name, *words) in lines:
        try:
            if not any(word.startswith("[") for word in words):
                known[name].read(words)
        except (KeyError, SystemExit) as error:
            wrong += [(page, name, *words)] * (error.args != (0,))
    assert lines and wrong == []


def test_commands_in_prose_and_synopses_exist():
    """They have placeholders and leave things out, so only their names and flags are checked."""
    known, wrong = parsers(), []
    spans = [(page, it.content) for page in PAGES for it in inline(page, "code_inline")]
    for page, text in [*spans, *(it for it in blocks("sh", "") if " [" in it[1])]:
        for name, *words in commands(text.replace("|", "/")):
            if name.isupper() or name in ("…", "help"):
                continue
            parser = known[name]
            if words and (inner := actions(parser)) and not words[0].startswith("-"):
                parser = [inner[it] for it in words[0].split("/")][-1]
            words = words[: words.index("--")] if "--" in words else words
            flags = re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words))
            offered = {*parser._option_string_actions, "--version"}
            wrong += [(page, name, flag) for flag in flags if flag not in offered]
    assert wrong == []


@each(blocks("toml"))
def test_toml_is_a_configuration(page, text):
    parse_config(text, page)


@each(blocks("json"))
def test_json_loads_as_what_it_is(page, text, machine):
    value = json.loads(text)
    if "decision" in value or "rules" in value:
        listed = value.get("rules", [value])
        machine.rules(*listed)
        rules = RuleFiles(str(machine.state), str(machine.project)).current()
        assert (rules.broken or "", list(rules.warnings), len(rules.rules)) == ("", [], len(listed))
    elif "goal" in value or ("tasks" in value and "type" not in value):
        value = value if "tasks" in value else {"tasks": [value]}
        plan = msgspec.convert(value, Plan)
        assert list(plan.problems()) == []
        assert json.loads(msgspec.json.encode(plan)) == value  # no field was passed over


@each(blocks("python"))
def test_python_compiles(page, text):
    compile(text, page, "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT)


async def run(words, **names):
    """Run the one block that has these words. tests/sdk/test_examples.py runs two more."""
    [(page, text)] = [it for it in blocks("python") if words in it[1] and it[0] != "README.md"]
    if pending := eval(compile(text, page, "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
        await pending
    return names


async def test_the_tool_and_the_scripted_model():
    model = ScriptedModel(calling("rename", block=-1), lambda request: request.messages[-1].text)
    async with Harness(model=model, tools=[(await run("def rename"))["rename"]]).session() as it:
        assert "There is no such block." in (await it.run("Go.")).text
    model = (await run("import ScriptedModel"))["model"]
    async with Harness(model=model, tools=[HostTool("read_plan", "", {}, str)]).session() as it:
        assert (await it.run("When?")).text == "It ships on Friday."


async def test_suspension():
    model = ScriptedModel(calling("ask"), lambda request: request.messages[-1].text)
    harness = Harness(model=model, tools=[HostTool("ask", "", {})])
    names = await run("session.answer(", harness=harness, session=harness.session())
    assert names["result"].text == "PostgreSQL"


async def test_the_agent_with_an_approver(inside, server):
    inside.put({"path/to/project/a.txt": "old"})
    server.script("big", delegate(task("t", ["b.txt"], checks=["test -f b.txt"]), final=True))
    server.script("small", write("b.txt", "new"))
    assert (await run("def approve("))["result"].files == ["b.txt"]


async def test_functions_as_roles(inside):
    assert (await run("orchestrator=plan"))["result"].status == "ok"
    assert inside.tree() == {"hello.txt": "hello\n"}


def test_nothing_installs_our_name_from_an_index():
    """There, it may be a stranger's package."""
    by_name = r"(?:install|uvx|uv add|pipx run) (?:-\S+ )*['\"]?atomic-agent(?!(?:\[[\w,]+\])? ?@)"
    files = [*(ROOT / it for it in PAGES), *ROOT.glob("src/**/*.py"), *ROOT.glob("examples/*.py")]
    assert [str(it) for it in files if re.search(by_name, it.read_text())] == []


def anchors(page):
    tokens = PAGES[page]
    titles = [tokens[at + 1].content for at, it in enumerate(tokens) if it.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", it.lower()).replace(" ", "-") for it in titles}


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_lead_somewhere(page):
    broken = []
    for link in inline(page, "link_open", "image"):
        target = link.attrGet("href") or link.attrGet("src")
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            file = (ROOT / page).parent.joinpath(path).resolve() if path else ROOT / page
            if not file.exists() or (anchor and anchor not in anchors(str(file.relative_to(ROOT)))):
                broken.append(target)
    assert broken == []
