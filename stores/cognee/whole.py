"""A person has datasets that nobody else has: by their name, or by their account."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from stores.cognee import history, vectors
from stores.cognee.folders import Folders, Json, plain, remove
from stores.contract import Person, Reading, Record, StoreError
from stores.json_api import Api, NotFoundError
from stores.naming import Naming
from stores.product_pages import Pointer
from stores.rows import Row

OUTSIDE = Pointer("file_kept")  # an item's file may be anywhere that Cognee could read
_TURN = "turn:"  # and the ids of a dataset and of a row
_SECRET = "hashed_password"


def item_record(folders: Folders, item: Json, subject: str | None) -> Record:
    text = folders.text_of(item)
    record = Record(
        f"data:{item['id']}", subject, text, (), (*Row(item).strings, text or ""), fields=item
    )
    return record if all(folders.uploads_of(item)) else OUTSIDE.on(record, "outside")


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
    folders.delete_dangling_sessions()
    folders.delete("datasets", id=ids)


class Whole:
    def __init__(self, folders: Folders, template: str, api: Api | None, *, purges: bool) -> None:
        """With an API, the template names datasets, and without one, accounts."""
        self._folders, self._api, self._purges = folders, api, purges
        self._table, self._column = ("datasets", "name") if api else ("users", "email")
        self._naming = Naming(template, "dataset" if api else "account")

    def datasets(self, subjects: Collection[str] | None = None) -> list[Json]:
        owned = self._owned(subjects)
        return owned if self._api else self._folders.rows("datasets", owner_id=_ids(owned))

    def read(self, person: Person, saved_ids: Collection[str]) -> Reading:
        records = [*self.records(person.subjects), *self._turns_as_a_guest(person.subjects)]
        doubts = self._entanglements(person.subjects)
        if not (records or saved_ids):
            names = [row[self._column] for row in self._folders.rows(self._table)]
            doubts += self._naming.blindness(names)
        # What a delete that was cut short has left.
        gone = _saved_datasets(saved_ids) - _ids(self.datasets(person.subjects))
        records += [Record(f"datasets:{each}") for each in gone if self._has_remains(each)]
        return Reading(records, [], doubts)

    def delete(self, person: Person | None, saved_ids: Collection[str]) -> None:
        """Of the subject, or of everyone."""
        folders, subjects = self._folders, person.subjects if person else None
        if subjects is not None and self._entanglements(subjects):
            return
        accounts = set[str]() if self._api else _ids(self._owned(subjects))
        ids = _ids(self.datasets(subjects))
        self._forget_turns(accounts, ids, saved_ids)
        delete_datasets(folders, ids, self._api)
        live = _ids(folders.rows("datasets"))
        delete_datasets(folders, _saved_datasets(saved_ids) - ids - live, None)
        remove([folder for each in accounts for folder in folders.folders_of(each)])
        for column in ("user_id", "owner_id", "principal_id"):
            for table in set(folders.tables_with(column)) - {"tenants"}:
                folders.delete(table, **{column: accounts})
        folders.delete_dangling_sessions()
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
            entries = list(of(folders, [owner["id"]]))
            is_guest = bool({row.get("dataset_id") for _, row in entries} - {*_ids(datasets), None})
            yield from (_history_record(each, subject, is_guest=is_guest) for each in entries)
            for row in datasets:
                yield Record(f"datasets:{row['id']}", subject, fields=row)
            if not self._api:
                yield _account_record(owner, subject)

    def _turns_as_a_guest(self, subjects: Collection[str]) -> Iterator[Record]:
        """A session's turns are indexed in the dataset that was searched, whoever's that is."""
        if self._api or not vectors.can_be_read():
            return
        owners = {e["id"]: self._naming.subject_in(e["email"]) for e in self._owned(subjects)}
        others = self._other_datasets(_ids(self.datasets(subjects))) if owners else []
        for table, rows in vectors.turns(others, lambda row: _account_of(row) in owners).items():
            dataset = table.parent.name.partition(".")[0]
            for row in rows:
                asked = row["text"].partition("\n")[0]
                yield Record(f"{_TURN}{dataset}:{row['id']}", owners[_account_of(row)], asked)

    def _forget_turns(self, accounts: set[str], own: set[str], saved_ids: Collection[str]) -> None:
        folders = self._folders
        if not vectors.can_be_read():
            searched = folders.rows("acls", principal_id=accounts)
            searched += folders.rows("queries", user_id=accounts)
            if {each["dataset_id"] for each in searched} - {*own, None}:
                raise StoreError(
                    "the account has searched others' datasets, which needs the extra `cognee`"
                )
            return
        if accounts:
            vectors.forget_turns(self._other_datasets(own), lambda r: _account_of(r) in accounts)
        visited = {each.split(":")[1] for each in saved_ids if each.startswith(_TURN)}
        for dataset in visited if self._purges else ():  # the purge would not know which they are
            vectors.drop_old_versions(folders.files_of(dataset), vectors.SESSIONS)

    def _other_datasets(self, own: set[str]) -> list[Path]:
        every = self._folders.system.glob("*/*")
        return [each for each in every if plain(each.name.partition(".")[0]) not in own]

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


def _history_record(entry: history.TableRow, subject: str | None, *, is_guest: bool) -> Record:
    """Any copy of its text is taken for the subject's. So that is not a turn's JSON, most of which
    every turn has, nor the answer to a guest, which quotes someone else's dataset."""
    row = entry[1]
    turn = json.loads(row.get("payload") or "{}")
    said = [row.get("text"), turn.get("question"), turn.get("content")]
    said += [] if is_guest else [row.get("value"), turn.get("answer")]
    text = max((each for each in said if isinstance(each, str)), key=len, default=None)
    fields = {"whole": turn or row.get("value") or text}
    return Record(history.id_of(entry), subject, text, (), Row(row).strings, fields=fields)


def _account_record(account: Json, subject: str | None) -> Record:
    shown = {name: value for name, value in account.items() if name != _SECRET}
    return Record(f"users:{account['id']}", subject, None, (), Row(shown).strings, fields=shown)


def _account_of(turn: Json) -> str:
    return (vectors.session_of(turn) or ("",))[0]


def _ids(rows: list[Json]) -> set[str]:
    return {row["id"] for row in rows}


def _saved_datasets(saved_ids: Collection[str]) -> set[str]:
    return {each.removeprefix("datasets:") for each in saved_ids if each.startswith("datasets:")}
