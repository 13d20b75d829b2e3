"""Reading a file that a person wrote."""

from atomic_agent.core.errors import UsageError


def read_text(path: str) -> str | None:
    """The text, with any BOM gone and plain line ends, or None if there is no such file."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
