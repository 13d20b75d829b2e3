"""Naming the extra that an optional package comes with."""

from collections.abc import Iterator
from contextlib import contextmanager

from atomic_agent.core.errors import UsageError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a missing package into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("atomic_agent"):
            raise
        raise UsageError(
            f"This needs the {extra} extra ({error.name} is missing). "
            f"Install it with: pip install 'atomic-agent[{extra}]'"
        ) from None
