"""Starting a task from the work of an earlier one that did not land."""

from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import PASSED
from atomic_agent.core.text import head
from atomic_agent.fusion.job import Job, Shop
from atomic_agent.loop.turn import tasks
from atomic_agent.workspace.diff import of_changes
from atomic_agent.workspace.entries import FOLDER, Change, Edits, entry_at, parents
from atomic_agent.workspace.folder import Folder
from atomic_agent.workspace.layer import walk

SHOWN = 8000
OUTDATED = (
    "An earlier try made the changes below, but their files have changed since. "
    "Keep what the files hold now, and make these changes again where they still fit.\n"
)


def earlier_work(name: str, shop: Shop) -> tuple[list[Change], list[str]]:
    """What the latest try of this task left, and the change sets of all its tries."""
    earlier = [it for it in tasks(shop.log.events) if it.id == name]
    if not earlier:
        raise ToolError(f"resume names {name}, which is no earlier task.")
    left = next((it for it in reversed(earlier) if it.kept or it.status in PASSED), None)
    # The user may have discarded it, or another task have made use of it.
    if not (left and left.kept and (record := shop.folder.history.find(left.kept))):
        return [], []
    # A change set may hold the work of several tasks.
    own = set(left.files).union(*map(parents, left.files))
    changes = [it for it in record.changes if it.path in own]
    return changes, [it.kept for it in earlier if it.kept]


def start(job: Job, folder: Folder) -> tuple[Edits, str]:
    """The edits to start from, and a note with those that would overwrite someone else's."""
    edits: Edits = {}
    outdated = []
    for change in job.resumed:
        path = change.path
        now = job.base[path] if path in job.base else entry_at(f"{folder.root}/{path}")
        if now == change.new or not job.scope.covers(path):
            continue
        if now != change.old:
            outdated.append(change)
        elif change.old != FOLDER or _emptied(path, job, folder):
            edits[path] = change.new
    diff = of_changes(outdated, folder.history.blobs)
    return edits, OUTDATED + head(diff, SHOWN) if diff else ""


def _emptied(path: str, job: Job, folder: Folder) -> bool:
    """Whether a folder holds nothing but what the earlier task deleted, as it was then."""
    deleted = {it.path: it.old for it in job.resumed if it.new is None}
    return not any(it.startswith(f"{path}/") for it in job.base) and all(
        name in deleted and deleted[name] == entry_at(entry.path)
        for name, entry in walk(f"{folder.root}/{path}", prefix=f"{path}/")
    )
