import json
import sys

import pytest

from atomic_agent.core.extras import install_line

GIT = {"url": "https://example.com/a.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
FROM_GIT = "'atomic-agent[web] @ git+https://example.com/a.git'"
RECEIPT = '[tool]\nrequirements = [{ name = "atomic-agent", extras = ["local"] }]'


@pytest.fixture
def line(tmp_path, monkeypatch):
    """The line for the web extra, in an environment that an installer left like this."""

    def line(installer, origin, files=()):
        prefix = tmp_path / "agent"
        record = prefix / "atomic_agent-1.dist-info"
        record.mkdir(parents=True)
        (record / "INSTALLER").write_text(f"{installer}\n")
        if origin:
            (record / "direct_url.json").write_text(json.dumps(origin))
        for name, text in dict(files).items():
            (prefix / name).write_text(text)
        monkeypatch.syspath_prepend(prefix)
        monkeypatch.setattr(sys, "prefix", str(prefix))
        monkeypatch.setattr(sys, "executable", "/env/python")
        return install_line("web")

    return line


def test_pip_from_git(line):
    assert line("pip", GIT) == f"/env/python -m pip install {FROM_GIT}"


def test_pipx(line):
    assert line("pip", GIT, {"pipx_metadata.json": "{}"}) == f"pipx runpip agent install {FROM_GIT}"


def test_a_uv_tool_keeps_its_extras(line):
    expected = f"uv tool install {FROM_GIT.replace('[web]', '[local,web]')}"
    assert line("uv", GIT, {"uv-receipt.toml": RECEIPT}) == expected


def test_an_editable_clone(line, tmp_path):
    found = line("uv", {"url": tmp_path.as_uri(), "dir_info": {"editable": True}})
    assert found == f"uv pip install --python /env/python --editable '{tmp_path}[web]'"


@pytest.mark.parametrize("origin", [None, {"url": "file:///gone/a.whl", "archive_info": {}}])
def test_with_no_source_left_it_asks_for_a_clone(line, origin):
    assert line("pip", origin) == "/env/python -m pip install '.[web]'  # in a clone of the project"
