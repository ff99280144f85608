from pydantic import Field

from stores.section import Section, Text


class FolderSettings(Section):
    """A folder in which each audit looks for stores that the config lacks."""

    path: Text
    tenants: list[Text] = Field(min_length=1)
