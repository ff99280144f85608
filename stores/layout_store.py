"""Stores whose keys or paths say whose each thing is."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import model_validator

from stores.contract import Store
from stores.coverage import Coverage
from stores.layout import Layout
from stores.layout_guess import guess_layouts
from stores.section import Text
from stores.settings import Reach, StoreSettings


class LayoutSettings(StoreSettings):
    of_folders: ClassVar[bool] = False
    # The keys that would be wrong for another layout.
    of_one_layout: ClassVar[tuple[str, ...]] = ("owner_form", "fingerprint")

    layout: Text
    owner_form: Text | None = None  # the config's `layout`, where a recipe gives the one above

    @classmethod
    def _with_recipe(cls, keys: dict[str, Any], block: dict[str, Any]) -> dict[str, Any]:
        renamed = {"owner_form" if name == "layout" else name: v for name, v in block.items()}
        return super()._with_recipe(keys, renamed)

    @property
    def owner_layout(self) -> Layout | None:
        return Layout(self.owner_form) if self.owner_form else None

    @property
    def parsed_layout(self) -> Layout:
        return Layout(self.layout, of_folders=self.of_folders)

    @property
    def tells_tenants_apart(self) -> bool:
        return self.parsed_layout.has_tenant

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        parts = re.split("([:|/#])", reach.layout or "")
        if self.parsed_layout.has_tenant and reach.tenant in parts:
            parts[parts.index(reach.tenant)] = "{tenant}"
        tenants = self.tenants if "{tenant}" in parts else [reach.tenant]
        try:
            layout = Layout("".join(parts), of_folders=self.of_folders).template
        except ValueError:
            return None
        if layout == self.layout:
            return None
        return self._block(layout=layout, tenants=tenants, **dict.fromkeys(self.of_one_layout))

    @classmethod
    def _guess_layouts(
        cls, place: dict[str, Any], base: Path, separator: str, *, namespaces: bool = False
    ) -> list[str]:
        """For `propose`. `place` has the settings that lead to the store."""
        unmapped = cls.model_construct(**place, tenants=[], layout="{subject}" + separator)
        store = unmapped.connector(base)
        assert isinstance(store, LayoutStore)
        with store.session():
            return guess_layouts(store._keys(), separator, namespaces=namespaces)

    @model_validator(mode="after")
    def _layout_is_safe(self) -> Self:
        if (owners := self.owner_layout) and owners.has_tenant:
            raise ValueError("beside a recipe, the layout may hold only {subject}")
        if not self.parsed_layout.has_tenant:
            self._require_one_tenant("{tenant} in its layout")
        for place in self.retained:
            if "*" in place.rstrip("*"):
                raise ValueError(f"retained: {place} is no pattern; name a folder or a prefix")
            if "{subject}" in place and self.parsed_layout.owner(place)[1] == "{subject}":
                raise ValueError(f"retained: {place} lies in the layout, all of which is erased")
        separator, listed = self.parsed_layout.separator, set(self.tenants)
        for tenant in self.tenants:
            # The subject eu of the tenant acme would have all the keys of the tenant acme:eu.
            if separator in tenant and (outer := tenant.split(separator)[0]) in listed:
                raise ValueError(f"the layout cannot tell {tenant} from a subject of {outer}")
        return self


class LayoutStore(Store):
    def __init__(self, settings: LayoutSettings) -> None:
        self._layout, self._tenants = settings.parsed_layout, settings.tenants

    @abstractmethod
    def _keys(self) -> Iterator[str]:
        """Every key or path in the store, whether or not it fits the layout."""

    def _uncovered(self, neighbours: Sequence[Coverage]) -> Callable[[str], bool]:
        """A test of whether a key is this store's to search: it is, unless another layout fits.

        Where both fit, as {subject}/ and users/{subject}/ do, the one that spells out more wins.
        """
        layout, site = self._layout, self._coverage().site
        others = [each.layout for each in neighbours if each.site == site and each.layout]

        def is_ours(key: str) -> bool:
            ours = len(layout.start) if layout.owner(key)[1] else -1
            return not any(each.owner(key)[1] and len(each.start) > ours for each in others)

        return is_ours
