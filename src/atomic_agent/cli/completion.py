"""`atomic-agent completion`: a script for the shell, made from the commands' own parsers."""

import argparse
import shlex
from collections.abc import Iterator

from atomic_agent.cli import parsers
from atomic_agent.cli.output import say
from atomic_agent.cli.parser import actions, documented, family

# The words offered depend on the flag just typed, or else on the command and its action.
BASH = """\
_atomic_agent() {{
  local name=${{COMP_WORDS[1]}} word=${{COMP_WORDS[COMP_CWORD]}} key offers= flags=
  [[ $name == -* ]] && name=tui
  for key in "$name ${{COMP_WORDS[COMP_CWORD-1]}}" "$name ${{COMP_WORDS[2]}}" "$name"; do
    [ "$COMP_CWORD" = 1 ] && key=
    [ "$COMP_CWORD" = 2 ] && [ "$name" != tui ] && key=$name
    case "$key" in
{cases}
      *) continue;;
    esac
    break
  done
  [[ $word == -* ]] && offers=$flags
  COMPREPLY=($(compgen -W "$offers" -- "$word"))
}}
complete -o default -F _atomic_agent atomic-agent atag"""
ZSH = """\
(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }
autoload -U bashcompinit && bashcompinit
"""
FISH = """\
function __atomic_agent_after
  set -l typed (commandline -opc)[2..]
  string match -q -- '-*' "$typed[1]"; and set -p typed tui
  string match -qr -- "^$argv[1]$argv[2]" "$typed"
end"""
Parsers = dict[str, argparse.ArgumentParser]


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to print it for")
    parser.epilog = (
        "Save it, as with `atomic-agent completion zsh > ~/.atomic-agent.zsh`, and `source` that "
        "file in your shell's start-up file."
    )


def main(options: argparse.Namespace) -> None:
    found = parsers()
    if options.shell == "fish":
        return say("\n".join([FISH, *_fish(found)]))
    cases = "\n".join(
        f'      "{key}") offers="{" ".join(offers)}" flags="{" ".join(flags)}";;'
        for key, (offers, flags) in dict(_bash(found)).items()
    )
    return say((ZSH if options.shell == "zsh" else "") + BASH.format(cases=cases))


def _bash(found: Parsers) -> Iterator[tuple[str, tuple[list[str], list[str]]]]:
    yield "", ([*found], [*_flags(found["tui"]), "--version"])
    for name, command in found.items():
        for parser in family(command):
            key, words, flags = _key(parser), [*_words(parser)], _flags(parser)
            yield key, (words, flags)
            yield from ((f"{name} {word}", ([], flags)) for word in words)
            for it in documented(parser):
                for flag in it.option_strings if it.nargs != 0 else ():
                    yield f"{name} {flag}", ([*(it.choices or ())], [])


def _fish(found: Parsers) -> Iterator[str]:
    def line(key: str, ending: str, text: str | None, *more: str) -> str:
        when = shlex.join(["__atomic_agent_after", key, ending])
        described = ["-d", text.removesuffix(".")] if text else []
        return shlex.join(["complete", "-c", "atomic-agent", "-n", when, *more, *described])

    for name, command in found.items():
        yield line("", "$", command.description, "-f", "-a", name)
        for parser in family(command):
            key = _key(parser)
            for word, text in _words(parser).items():
                yield line(key, "$", text, "-f", "-a", word)
            for it in documented(parser):
                names = [
                    f"-l{flag[2:]}" if flag[1] == "-" else f"-s{flag[1]}"
                    for flag in it.option_strings
                ]
                value = (
                    ["-x", "-a", " ".join(it.choices)] if it.choices else ["-r"] * (it.nargs != 0)
                )
                if names:
                    yield line("(tui|$)" if key == "tui" else key, "( |$)", it.help, *names, *value)
    yield "complete -c atomic-agent -l help -s h -d 'Show the help'"
    yield "complete -c atag -w atomic-agent"


def _key(parser: argparse.ArgumentParser) -> str:
    return parser.prog.removeprefix("atomic-agent ")


def _words(parser: argparse.ArgumentParser) -> dict[str, str | None]:
    """What may come next, each with its description."""
    plain = [it for it in documented(parser) if not it.option_strings]
    choices = dict.fromkeys(word for it in plain for word in it.choices or ())
    return choices | {name: it.description for name, it in actions(parser).items()}


def _flags(parser: argparse.ArgumentParser) -> list[str]:
    return [*(flag for it in documented(parser) for flag in it.option_strings), "--help"]
