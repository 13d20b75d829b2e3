"""A view as its worker meets it: what strays from the task's files is said at once."""

from msgspec.structs import replace

from atomic_agent.core.errors import Refusal
from atomic_agent.core.text import listed
from atomic_agent.core.workspace import Grant, Ran
from atomic_agent.fusion.scope import Scope
from atomic_agent.workspace.entries import Edits, is_folder, printable
from atomic_agent.workspace.ignored import by_products
from atomic_agent.workspace.naming import briefly
from atomic_agent.workspace.view import View


class Fenced:
    def __init__(self, view: View, scope: Scope, start: Edits) -> None:
        self.root = view.root
        self.resolve, self.read, self.write = view.resolve, view.read, view.write
        self.search, self.unconfinable = view.search, view.unconfinable
        self.written: set[str] = set()  # by the file tools
        self.refused: set[str] = set()
        self._view = view
        self._scope = scope
        view.put(start)
        view.before_write = self._guard
        self._known = view.touched()

    async def run(self, command: str, timeout: float, grant: Grant) -> Ran:
        view = self._view
        ran = await view.run(command, timeout, grant)
        new = view.touched() - self._known - view.installed().keys()
        self._known |= new
        strays = [
            path
            for path in new
            if not self._scope.covers(path)
            and not is_folder(view.locate(path) or f"{self.root}/{path}")
        ]
        if lost := sorted(set(strays) - by_products(self.root, strays, view.locate)):
            names = briefly([printable(it) for it in lost])
            note = f"[Not your files, so what you did to them will be dropped: {names}.]"
            return replace(ran, output=f"{ran.output.rstrip()}\n{note}".lstrip("\n"))
        return ran

    def _guard(self, path: str) -> None:
        if not self._scope.covers(path):
            self.refused.add(path)
            yours = listed(self._scope.patterns) or "none, as this is a question"
            raise Refusal(f"{path} is not one of your files ({yours}).")
        self.written.add(path)
