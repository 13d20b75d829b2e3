"""The parts of one server process, and one person's use of them."""

from collections.abc import Callable

from msgspec import Struct

from atomic_agent.hosted.access import Accounts, Repository, User
from atomic_agent.hosted.jobs import Jobs
from atomic_agent.hosted.store import Store
from atomic_agent.web.guards import Problem


class Service(Struct, frozen=True):
    store: Store
    jobs: Jobs
    accounts: Accounts
    origin: str
    model: str
    withheld: Callable[[str], str]  # a text without the service's own keys


class Visitor(Struct, frozen=True):
    service: Service
    sign_in: str

    @property
    def user(self) -> User:
        return self.service.accounts.user(self.sign_in)

    async def repository(self, id: str, *, write: bool) -> Repository:
        repository = await self.service.accounts.open(self.sign_in, id, fresh=write)
        if write and not repository.writable:
            raise Problem(403, f"This needs the right to push to {repository.name}.")
        return repository

    async def may_read(self, document: str) -> Repository:
        return await self.repository(self.repository_of(document), write=False)

    async def may_edit(self, document: str) -> Repository:
        return await self.repository(self.repository_of(document), write=True)

    def shelve(self, repository: str) -> None:
        query = "INSERT INTO shelves VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.service.store.sql(query, self.user.id, repository)

    def repository_of(self, document: str) -> str:
        self.service.accounts.user(self.sign_in)  # a stranger is not told which documents exist
        return self.service.store.heading(document).repository
