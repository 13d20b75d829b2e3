from support.postgres import postgres  # noqa: F401
from support.tasks import background, shared  # noqa: F401
