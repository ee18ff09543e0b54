"""A challenge's accounts, kept in step with its teams, which are in another database."""

from entrep.challenge import teams
from entrep.challenge.challenge import Challenge
from entrep.web.accounts import Account, Accounts
from entrep.web.challenge.context import ROLES


class TeamAccounts(Accounts):
    def __init__(self, challenge: Challenge) -> None:
        super().__init__(challenge.folder, ROLES)
        self._challenge = challenge
        # A removal may have been killed between the two databases, or made by an earlier release.
        self._withdraw_removed()

    def _withdraw_removed(self) -> None:
        for team in teams.teams(self._challenge):
            if not team.withdrawn and self.was_removed(team.id):
                teams.withdraw(self._challenge, team)

    def add(self, name: str, role: str, password: str) -> Account:
        teams.check_name_is_free(self._challenge, name)
        return super().add(name, role, password)

    def remove(self, account: Account) -> None:
        super().remove(account)
        self._withdraw_removed()
