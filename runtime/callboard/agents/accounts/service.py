from callboard.agents.accounts.events import LimitReached
from callboard.agents.accounts.state import Account
from callboard.kernel.feature import Service


class Accounts(Service):
    def find(self, name: str) -> Account | None:
        return self.core.entities.keyed(Account, None, [name]).get(name)

    def limit_on(self, name: str | None) -> LimitReached | None:
        """The limit that holds at present. A model with no account has none."""
        limit = account.limit if name and (account := self.find(name)) else None
        return limit if limit and limit.until > self.core.clock() else None

    def limits(self) -> list[LimitReached]:
        accounts = self.core.entities.scan(Account, self.core.every(Account))
        return [limit for each in accounts if (limit := self.limit_on(each.name))]
