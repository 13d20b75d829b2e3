import shutil
import subprocess

import pytest

CASES = [
    ("doc", ["doctor"]),
    ("run --wor", ["--worker", "--workspace"]),
    ("run --json --mode ", ["auto", "bypass", "default", "plan"]),
    ("--sol", ["--solo"]),
    ("--solo --mode p", ["plan"]),
    ("config u", ["unset"]),
    ("memory rec", ["recall"]),
    ("skill project o", ["off", "on"]),
    ("task create --cro", ["--cron"]),
    ("task list --cro", []),
    ("changes show ap", []),
    ("run --workspace doc", []),
]
# Each prints what it offers for a line. Zsh completes only inside its line editor, but it calls
# the function through bashcompinit, as this does.
ASK = """
    COMP_WORDS=(atag {words}); COMP_CWORD={last}; _atomic_agent; echo "${{COMPREPLY[*]}}"
"""
SHELLS = {
    "bash": ASK,
    "zsh": "() {{ emulate -L sh; setopt kshglob noshglob;" + ASK + "}}",
    "fish": "echo (complete -C 'atag {typed}' | cut -f1)",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes(machine, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    script = machine.cli("completion", shell).out
    for typed, _ in CASES:
        words = [f"'{word}'" for word in typed.split(" ")]
        script += SHELLS[shell].format(typed=typed, words=" ".join(words), last=len(words)) + "\n"
    done = subprocess.run(
        [program, "-c", script],
        env=machine.env,
        cwd=machine.project,
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    for (typed, expected), line in zip(CASES, done.stdout.splitlines(), strict=True):
        # Zsh and fish offer more, and then match the start of the word themselves.
        offered = [it for it in line.split() if it.startswith(typed.split(" ")[-1])]
        assert sorted(offered) == expected, typed
