import subprocess

import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("doc", ["doctor"]),
        ("run --wor", ["--worker", "--workspace"]),
        ("run --json --mode ''", ["default", "plan", "auto", "bypass"]),
        ("run --workspace ''", []),
        ("config u", ["unset"]),
    ],
)
def test_bash_completes(machine, typed, offered):
    script = f"""
        eval "$(atomic-agent completion bash)"
        COMP_WORDS=(atag {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _atomic_agent; echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], env=machine.env, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (offered, "")
