"""Serving a package's static folder."""

import mimetypes

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles


def assets(package: str) -> Mount:
    """Serves atomic_agent/PACKAGE/static at /PACKAGE/static, so imports match the source tree."""
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it text/plain
    files = StaticFiles(packages=[(f"atomic_agent.{package}", "static")])
    return Mount(f"/{package}/static", files)
