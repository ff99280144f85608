"""A person has datasets of her own: by their name, or under her account."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from stores.cognee import history
from stores.cognee.folders import Folders, Json, remove
from stores.contract import Person, Reading, Record
from stores.json_api import Api, NotFoundError
from stores.naming import Naming
from stores.rows import Row

_ELSEWHERE = "an uploaded file that Cognee does not keep in data_path"
_AS_GUEST = "the session vectors of other accounts' datasets that she could search"
_SECRET = "hashed_password"


def item_record(folders: Folders, item: Json, subject: str | None) -> Record:
    text = folders.text_of(item)
    caveat = None if all(folders.uploads_of(item)) else _ELSEWHERE
    strings = (*Row(item).strings, text or "")
    return Record(f"data:{item['id']}", subject, text, (), strings, caveat, fields=item)


def delete_datasets(folders: Folders, ids: Collection[str], api: Api | None) -> None:
    """The rows go last, since they lead to the rest."""
    history.delete_of_datasets(folders, ids)
    folders.delete_uploads(folders.rows("data", dataset_id=ids))
    for each in ids:
        with suppress(NotFoundError):
            if api:  # so that the server closes the dataset's files
                api.call("DELETE", "api", "v1", "datasets", each)
        remove(folders.files_of(each))
    for table in folders.tables_with("dataset_id"):
        folders.delete(table, dataset_id=ids)
    folders.delete("datasets", id=ids)


class Whole:
    def __init__(self, folders: Folders, template: str, api: Api | None) -> None:
        """With an API, the template names datasets, and without one, accounts."""
        self._folders, self._api = folders, api
        self._table, self._column = ("datasets", "name") if api else ("users", "email")
        self._naming = Naming(template, "dataset" if api else "account")

    def datasets(self, subjects: Collection[str] | None = None) -> list[Json]:
        owned = self._owned(subjects)
        return owned if self._api else self._folders.rows("datasets", owner_id=_ids(owned))

    def read(self, person: Person, saved_ids: Collection[str]) -> Reading:
        records = list(self.records(person.subjects))
        doubts = self._entanglements(person.subjects)
        if not (records or saved_ids):
            names = [row[self._column] for row in self._folders.rows(self._table)]
            doubts += self._naming.blindness(names, person.subjects)
        # What a delete that was cut short has left.
        gone = _saved_datasets(saved_ids) - _ids(self.datasets(person.subjects))
        records += [Record(f"datasets:{each}") for each in gone if self._has_remains(each)]
        return Reading(records, [], doubts)

    def delete(self, person: Person | None, saved_ids: Collection[str]) -> None:
        """Of her, or of everyone."""
        folders, subjects = self._folders, person.subjects if person else None
        if subjects is not None and self._entanglements(subjects):
            return
        accounts = set[str]() if self._api else _ids(self._owned(subjects))
        ids = _ids(self.datasets(subjects))
        delete_datasets(folders, ids, self._api)
        live = _ids(folders.rows("datasets"))
        delete_datasets(folders, _saved_datasets(saved_ids) - ids - live, None)
        remove([folder for each in accounts for folder in folders.folders_of(each)])
        for column in ("user_id", "owner_id", "principal_id"):
            for table in set(folders.tables_with(column)) - {"tenants"}:
                folders.delete(table, **{column: accounts})
        for table in ("principals", "users"):
            folders.delete(table, id=accounts)

    def records(self, subjects: Collection[str] | None = None) -> Iterator[Record]:
        folders = self._folders
        for owner in self._owned(subjects):
            subject = self._naming.subject_in(owner[self._column])
            datasets = [owner] if self._api else folders.rows("datasets", owner_id=[owner["id"]])
            of = history.of_datasets if self._api else history.of_accounts
            for item in folders.rows("data", dataset_id=_ids(datasets)):
                yield item_record(folders, item, subject)
            for table, row in of(folders, [owner["id"]]):
                text = row.get("text") or row.get("value") or row.get("payload")
                yield Record(history.id_of((table, row)), subject, text, (), Row(row).strings)
            for row in datasets:
                yield Record(f"datasets:{row['id']}", subject, fields=row)
            if not self._api:
                yield self._account_record(owner, subject, _ids(datasets))

    def _account_record(self, account: Json, subject: str | None, own: set[str]) -> Record:
        shown = {name: value for name, value in account.items() if name != _SECRET}
        grants = self._folders.rows("acls", principal_id=[account["id"]])
        is_guest = any(each["dataset_id"] not in own for each in grants)
        is_member = bool(self._folders.rows("user_tenants", user_id=[account["id"]]))
        caveat = _AS_GUEST if is_guest or is_member else None
        return Record(
            f"users:{account['id']}", subject, None, (), Row(shown).strings, caveat, fields=shown
        )

    def _owned(self, subjects: Collection[str] | None) -> list[Json]:
        def is_wanted(row: Json) -> bool:
            subject = self._naming.subject_in(row[self._column])
            return bool(subject) and (subjects is None or subject in subjects)

        return list(filter(is_wanted, self._folders.rows(self._table)))

    def _entanglements(self, subjects: Collection[str]) -> list[str]:
        folders, owned = self._folders, self._owned(subjects)
        if self._api:
            is_ambiguous = len({row["owner_id"] for row in owned}) > 1
            return ["several accounts have a dataset of the subject's name"] * is_ambiguous
        accounts, datasets = _ids(owned), _ids(self.datasets(subjects))
        theirs = {row["id"] for row in folders.rows("data", dataset_id=datasets)}
        if theirs != _ids(folders.rows("data", owner_id=accounts)):
            return ["the account shares a dataset with another that adds to it"]
        if folders.rows("users", parent_user_id=accounts):
            return ["the account has accounts of agents under it"]
        return []

    def _has_remains(self, dataset: str) -> bool:
        entries = history.of_datasets(self._folders, [dataset])
        return bool(self._folders.files_of(dataset) or any(entries))


def _ids(rows: list[Json]) -> set[str]:
    return {row["id"] for row in rows}


def _saved_datasets(saved_ids: Collection[str]) -> set[str]:
    return {each.removeprefix("datasets:") for each in saved_ids if each.startswith("datasets:")}
