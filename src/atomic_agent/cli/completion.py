"""`atomic-agent completion`: a script for the shell, made from the commands' own parsers."""

import argparse
from collections.abc import Iterator

from atomic_agent.cli import parsers
from atomic_agent.cli.output import say

# The words offered depend on the command so far, or on the option just typed.
BASH = """\
_atomic_agent() {{
  local key words
  for key in "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD-1]}}" \\
             "${{COMP_WORDS[1]}} ${{COMP_WORDS[2]}}" "${{COMP_WORDS[1]}}"; do
    [ "$COMP_CWORD" = 1 ] && key=
    case "$key" in
{cases}
      *) continue;;
    esac
    break
  done
  COMPREPLY=($(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _atomic_agent atomic-agent atag"""
ZSH = "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to print it for")
    parser.epilog = 'In your shell\'s start-up file: eval "$(atomic-agent completion bash)"'


def main(options: argparse.Namespace) -> None:
    found = parsers()
    table = {"": [*found, "--help", "--version"]}
    for name, parser in found.items():
        table |= _offers(name, parser)
    if options.shell == "fish":
        return say("\n".join(_fish(key, words) for key, words in table.items() if words))
    cases = "\n".join(f'      "{key}") words="{" ".join(it)}";;' for key, it in table.items())
    return say((ZSH if options.shell == "zsh" else "") + BASH.format(cases=cases))


def _offers(key: str, parser: argparse.ArgumentParser) -> Iterator[tuple[str, list[str]]]:
    words: list[str] = []
    for action in parser._actions:
        choices = [str(choice) for choice in action.choices or ()]
        words += action.option_strings or choices
        if action.nargs != 0:
            yield from ((f"{key.split()[0]} {flag}", choices) for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _offers(f"{key} {name}", inner)
    yield key, words


def _fish(key: str, words: list[str]) -> str:
    tests = [
        f"contains -- {word} (commandline -opc){'[-1]' if word[0] == '-' else ''}"
        for word in key.split()
    ]
    condition = "; and ".join(tests) or "__fish_use_subcommand"
    return f"complete -c atomic-agent -c atag -n '{condition}' -a '{' '.join(words)}'"
