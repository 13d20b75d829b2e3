import pytest

from atomic_agent.importers import run_import


@pytest.fixture
def old(inside):
    """The home that is imported from."""
    (inside.home.parent / "old").mkdir()
    return inside.home.parent / "old"


@pytest.fixture
def bring(inside, old):
    """Import, and return the conflicts and the errors."""

    def run(source, **options):
        report = run_import(source, str(inside.state), str(old), **options)
        return [
            (it.status, it.name.rpartition("/")[2])
            for it in report.items
            if it.status in ("conflict", "error")
        ]

    return run
