"""Every error that a user or a model is meant to read. Each names its cause and its cure."""


class AgentError(Exception):
    """A failure that is shown as one line, never as a traceback."""


class UsageError(AgentError):
    """Bad flags or configuration: trying again cannot help."""


class Busy(UsageError):
    """The conversation is in a turn elsewhere. Nothing was done."""


class ModelError(AgentError):
    """A model request failed."""

    def __init__(self, message: str, *, retry: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.retry = retry
        self.wait = wait


class ContextOverflow(ModelError):
    """The request does not fit the model's window."""


class ToolError(AgentError):
    """A call failed in a way that the model can act on."""


class Refusal(AgentError):
    """A call is not allowed."""


class Denied(Refusal):
    """A call needed an approval and did not get it."""


class Conflict(ToolError):
    """Files changed since the work on them began."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"{', '.join(paths)} changed meanwhile, so nothing was written.")
        self.paths = paths


class Halt(AgentError):
    """Ends the whole turn, from however deep inside it."""


class OverBudget(Halt):
    """The next request would pass a spending limit."""


class Aborted(Halt):
    """The user stopped the turn."""
