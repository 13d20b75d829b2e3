"""The YAML at the top of a Markdown file, as people write it. There is no I/O here."""

import re

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)


def split(text: str) -> tuple[dict[str, str] | None, str]:
    """The plain fields, with keys in lower case, or None without front matter; and the body."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    block = _BLOCK.match(text)
    if not block:
        return None, text.strip()
    # One field at a time, so that a mistake in one does not cost the others.
    fields = {key.lower(): _value(it) for key, it in _FIELD.findall(block[1])}
    return fields, text[block.end() :].strip()


def _value(written: str) -> str:
    if written.lstrip()[:1] not in ("'", '"', "|", ">"):
        # Taken as it stands: YAML would refuse "a: b", and cut "issue #12" short.
        return " ".join(re.sub(r"\s#\s.*", "", written).split())
    # The usual forms need no parser, which is slow to load, since all spacing is dropped anyway.
    if plain := re.fullmatch(
        r"""[|>][-+]?(\n.*)|"([^"\\]*)"|'([^']*)'""", written.strip(), re.DOTALL
    ):
        return " ".join("".join(plain.groups("")).split())
    import yaml

    try:
        value = yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        value = written
    # Escapes give an emoji as two halves, as JSON writes it, and may give only one.
    return " ".join(
        str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace").split()
    )
