"""What the config block of every store has in common."""

import re
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self
from urllib.parse import unquote

from pydantic import Field, SecretStr, StringConstraints, ValidationInfo, model_validator

from stores import deadline
from stores.contract import Store, StoreError
from stores.identifiers import SUBJECT
from stores.layout import Layout
from stores.pages import Column
from stores.section import Section, Text
from stores.tenant_values import TenantValues

if TYPE_CHECKING:
    from stores.recipes.recipe import Recipe

IdentifierType = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[\w-]{1,64}\s*$")
]
Timeout = Annotated[float, Field(gt=0, le=86400)]


class Reach(NamedTuple):
    """Where the cross-check found a subject, for a block that would reach it."""

    tenant: str
    table: str | None  # None for the one that is mapped
    field: str | None
    layout: str | None
    id_field: str | None
    tenant_field: str | None
    source_field: str | None
    identifier: str

    def fields(self, id_field: str | None) -> dict[str, str]:
        """With the source, so that a hold on one stands there too."""
        roles = {"id": id_field, "subject": self.field, "tenant": self.tenant_field}
        return {k: v for k, v in {**roles, "source": self.source_field}.items() if v}


class Skipped(NamedTuple):
    """A table or collection for which no block is proposed."""

    place: str
    reason: str


Proposal = dict[str, Any] | Skipped


class StoreSettings(Section):
    # Its client holds much memory once loaded, so a server erases from it in a child process.
    heavy: ClassVar[bool] = False
    # Unless `connector` is overridden: what builds the store from these settings and a base folder,
    # as "module:name". It is loaded on first use, so that reading the config loads no client.
    factory: ClassVar[str]
    # If its client is an extra: the client's module, and what to say where that is missing.
    extra: ClassVar[tuple[str, str] | None] = None

    kind: str
    tenants: list[Text] = Field(min_length=1)
    purge: bool = False
    identifier: IdentifierType = SUBJECT  # the type of its owners
    # Why each of these places keeps a subject on purpose.
    retained: dict[Text, Text] = {}  # noqa: RUF012
    cross_check: Literal["erasure", "audit"] = "erasure"
    timeout_seconds: Timeout = deadline.DEFAULT_SECONDS  # for each answer of a server
    pause_seconds: float = Field(30, ge=0, le=3600)  # in which one that hung is not asked
    # With the identifier `subject`: the owners are sessions' ids that only stand in for subjects.
    owners_are_sessions: bool = False
    recipe: Text | None = None
    fingerprint: Any = None  # a recipe's, for `Store.fits`. A kind gives it a type of its own

    @model_validator(mode="before")
    @classmethod
    def _follows_its_recipe(cls, block: Any, info: ValidationInfo) -> Any:
        """A recipe's path starts at the context's `base`."""
        if not (isinstance(block, dict) and isinstance(block.get("recipe"), str)):
            return block
        from stores.recipes.recipe import load  # its package imports this module

        recipe = load(block["recipe"], (info.context or {}).get("base", Path()))
        if recipe.kind != block.get("kind"):
            raise ValueError(f"recipe: {block['recipe']} is for the kind {recipe.kind}")
        keys = {"fingerprint": recipe.fingerprint, "owners_are_sessions": recipe.owner == "session"}
        return cls._with_recipe(recipe.block | keys, block)

    @classmethod
    def _with_recipe(cls, keys: dict[str, Any], block: dict[str, Any]) -> dict[str, Any]:
        """The recipe's keys and the config's, as one ordinary block."""
        merged: dict[str, Any] = _overlaid(keys, block)
        return merged

    @property
    def owner_layout(self) -> Layout | None:
        """How the value of an owner's field holds the subject, if it holds more."""
        return None

    @property
    def stored_tenants(self) -> TenantValues:
        """What the store holds for each tenant."""
        return TenantValues({}, None)

    @property
    def tells_tenants_apart(self) -> bool:
        return len(set(self.tenants)) > 1

    @property
    def maps_source(self) -> bool:
        return False

    def name_for(self, other: "StoreSettings") -> str | None:
        """What this store's `Reading.orphans` would call another attached store."""
        return None

    def connector(self, base: Path) -> Store:
        """Build the connector without touching the store. Relative paths start at `base`."""
        self._require_extra()
        store: Store = resolve_name(self.factory)(self, base)
        return store

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        """The block of a further store that would erase there, if one could."""
        return None

    def following(self, links: Sequence[tuple[Column, Column]]) -> dict[str, Any] | None:
        """The keys to set so that rows go with the record that they hang on, if any would."""
        return None

    @classmethod
    def recognises(cls, address: str, base: Path) -> bool:
        """Whether a path or URL is a store of this kind. It is asked about every file and folder
        of a walk, so it takes a quick look, changes nothing and never raises."""
        return False

    @classmethod
    def propose(cls, address: str, base: Path) -> Sequence[Proposal]:
        """Look at the store at an address, and give a config block, without `kind` and `tenants`,
        for each place in it that seems to hold people's records. Raises `StoreError`.

        A block carries the address's login, so that it can be used at once. Whoever shows or
        saves it takes the secrets out."""
        raise StoreError("this kind of store cannot be inspected")

    @classmethod
    def places_for(cls, recipe: "Recipe", address: str, base: Path) -> Iterable[dict[str, Any]]:
        """The keys that lead to each place at an address where a recipe is to be tried."""
        keys = ("url", "uri") if "://" in address else ("path", "uri")
        return [{key: address} for key in keys if key in cls.model_fields][:1]

    @classmethod
    def _require_extra(cls) -> None:
        if cls.extra and not find_spec(cls.extra[0]):
            raise StoreError(cls.extra[1])

    def _block(self, **changes: Any) -> dict[str, Any]:
        """This store's block with some changes, and without its secrets."""
        block = (
            self.model_dump(
                exclude_defaults=True, exclude={"retained", "recipe", "owners_are_sessions"}
            )
            | changes
        )
        return dict(_without_secrets(block))

    def _require_one_tenant(self, missing: str) -> None:
        # Otherwise one tenant's erasure would take the other's subject of the same name.
        if len(set(self.tenants)) > 1:
            raise ValueError(f"a store without {missing} must list exactly one tenant")


class OneTenantSettings(StoreSettings):
    """For a product that has no tenants of its own."""

    @model_validator(mode="after")
    def _has_one_tenant(self) -> Self:
        self._require_one_tenant("tenants of its own")
        return self


def without_passwords(url: str) -> str:
    address, _, query = re.sub(r"\A(\w+://[^:/@]*):[^/]*@", r"\1@", url).partition("?")
    names = {option: unquote(option.partition("=")[0]) for option in query.split("&") if option}
    kept = [option for option, name in names.items() if not re.search("password|secret|_key", name)]
    return f"{address}?{'&'.join(kept)}" if kept else address


def _overlaid(under: Any, over: Any) -> Any:
    """Tables are merged and lists are joined, so that adding one entry loses none."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {name: _overlaid(under.get(name), each) for name, each in over.items()}
    if isinstance(under, list) and isinstance(over, list):
        return under + [each for each in over if each not in under]
    return over


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        shown = {name: _without_secrets(each) for name, each in value.items()}
        return {name: each for name, each in shown.items() if each is not None}
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    if isinstance(text, str) and re.match(r"\w+://", text):
        return without_passwords(text).replace("://@", "://")
    return (
        None if isinstance(value, SecretStr) else str(value) if isinstance(value, Path) else value
    )
