"""Finds the recipes that a store fits."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stores import looking
from stores.contract import MisfitError, StoreError
from stores.kinds import kinds, settings_class
from stores.recipes.recipe import Recipe, built_in, load


@dataclass(frozen=True)
class Match:
    title: str
    block: dict[str, Any]  # with the address's login, and without `kind` and `tenants`
    by_session: bool
    scopes: list[str]  # the values of its tenant field, if it has one


class Recipes:
    """The built-in recipes, after the user's own at these paths. Raises ValueError if one is
    faulty."""

    def __init__(self, base: Path, own: Iterable[str] = ()) -> None:
        self._base, known = base, kinds()
        self._recipes = {name: load(name, base) for name in (*own, *built_in())}
        if unknown := [name for name, each in self._recipes.items() if each.kind not in known]:
            raise ValueError(f"recipe: {unknown[0]}: kind: must be one of {', '.join(known)}")

    @looking.only()
    def matches(self, kind: str, address: str) -> list[Match]:
        """Raises `StoreError` if the store cannot be read."""
        return [
            match
            for name, recipe in self._recipes.items()
            if recipe.kind == kind
            for match in _matches(name, recipe, address, self._base)
        ]


def _matches(name: str, recipe: Recipe, address: str, base: Path) -> Iterator[Match]:
    cls = settings_class(recipe.kind)
    try:
        places = list(cls.places_for(recipe, address, base))
    except ValidationError as error:
        raise _fault(f"{name}: fingerprint", error) from None
    for place in places:
        block = {"recipe": name, **place}
        try:
            whole = {**block, "kind": recipe.kind, "tenants": ["any"]}
            settings = cls.model_validate(whole, context={"base": base})
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] and first["loc"][0] in place:
                raise StoreError(f"the address does not suit this kind: {first['msg']}") from None
            raise _fault(name, error) from None
        store = settings.connector(base)
        with suppress(MisfitError), store.session():
            if store.fits(settings.fingerprint):
                scopes = store.tenants_held() if settings.tells_tenants_apart else []
                yield Match(recipe.title, block, recipe.owner == "session", scopes)


def _fault(name: str, error: ValidationError) -> ValueError:
    first = error.errors()[0]
    where = "".join(f"{each}: " for each in first["loc"])
    return ValueError(f"recipe: {name}: {where}{first['msg']}")
