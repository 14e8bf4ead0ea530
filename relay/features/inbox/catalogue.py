"""The contracts of this device: the built-in ones, and the users' own."""

from pathlib import Path

from relay.errors import RelayError, did_you_mean
from relay.features.inbox.contracts import Contract, Postponed
from relay.features.inbox.custom_contracts import TEMPLATE, CustomContract
from relay.features.inbox.letters import Invalid, Letter, plain_name
from relay.features.inbox.review import ReviewContract
from relay.protocol.text import composed, excerpt
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.store.files import make_private_folder, write_atomically


def all_contracts(rt: Runtime, *, watching: bool = False) -> "Catalogue":
    makers = rt.gather(lambda feature: feature.inbox_contract)
    return Catalogue(rt, *(make(rt, watching) for make in makers))


def contracts_folder(settings: Settings) -> Path:
    return settings.paths.config / "topics"


class Catalogue:
    """The contracts as their files stand now. `built_in` are those of other features."""

    def __init__(self, rt: Runtime, *built_in: Contract) -> None:
        self._folder = contracts_folder(rt.settings)
        self.contracts = {each.name: each for each in (ReviewContract(rt.settings), *built_in)}
        # What is wrong with each unusable file, by its contract's name.
        self.broken: dict[str, str] = {}
        for path in sorted(self._folder.glob("[!.]*.toml")):
            name = composed(path.stem)
            try:
                if name in self.contracts:
                    raise RelayError(f"{path} is ignored, since that topic is built in. Rename it.")
                self.contracts[name] = CustomContract(rt, plain_name(name, "a topic"), path)
            except RelayError as error:
                self.broken[name] = str(error)

    def find(self, name: str) -> Contract:
        """Return a contract. Raise Invalid if there is none, and Postponed if its file is wrong."""
        if name in self.contracts:
            return self.contracts[name]
        if name in self.broken:
            raise Postponed(self.broken[name])
        raise Invalid(
            f"the topic {name!r} is not registered.{did_you_mean(name, self.contracts)} "
            "`relay inbox topics` lists them, and `relay inbox new-topic` adds one."
        )

    def check(self, letter: Letter) -> Contract:
        """Check a letter against its contract, and return that contract."""
        contract = self.find(letter.topic)
        try:
            contract.check(letter)
        except (ArithmeticError, ValueError) as error:
            # An absurd number can break a check, and one file must not hold up the rest.
            raise Invalid(
                f"its payload cannot be checked ({excerpt(str(error), 100)}). Correct its numbers."
            ) from None
        return contract

    def add_template(self, name: str) -> Path:
        """Write a file for a new contract, and return its path."""
        name = plain_name(name, "a topic")
        if name in self.contracts or name in self.broken:
            raise RelayError(f"the topic {name} exists already. Choose another name.")
        make_private_folder(self._folder)
        path = self._folder / f"{name}.toml"
        write_atomically(path, TEMPLATE.encode(), overwrite=False)
        return path
