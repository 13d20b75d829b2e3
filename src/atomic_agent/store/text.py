"""Reading a file that a person wrote."""

import os
from stat import S_ISREG

from atomic_agent.core.errors import UsageError

SIZE_LIMIT = 1 << 20


def read_text(path: str, limit: int = SIZE_LIMIT) -> str | None:
    """The text, with any BOM gone and plain line ends, or None if there is no such file."""
    try:
        info = os.stat(path)
        if not S_ISREG(info.st_mode):  # a pipe would never answer, and a device never end
            raise UsageError(f"{path} is not a regular file. Move it away.")
        if info.st_size > limit:
            size = f"{limit // 1000} kB" if limit < 1 << 20 else f"{limit >> 20} MiB"
            raise UsageError(f"{path} is over {size}. Shorten it.")
        with open(path, encoding="utf-8-sig") as file:
            if "\0" not in (text := file.read()):  # as in UTF-16 with no BOM
                return text
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError:
        pass
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
