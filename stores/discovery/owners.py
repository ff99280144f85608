"""Settles whose each store's records are: of which tenant, and under which type of identifier."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from stores.addresses import database_url
from stores.contract import StoreError
from stores.discovery import schema
from stores.discovery.covered import ANOTHER_TENANTS, Configured, site_of
from stores.discovery.found import Block, Found, Report
from stores.discovery.links import Linker
from stores.discovery.people import People, Vetting
from stores.discovery.scoping import settle_scopes
from stores.discovery.tables import Tables
from stores.guessing import NO_OWNER, is_a_session
from stores.identifiers import are_random, canonical
from stores.owner_guess import owner_layout


def settle_owners(
    report: Report,
    addresses: Sequence[str],
    configured: Configured,
    tenants: Sequence[str],
    base: Path,
) -> None:
    """`addresses` are those of the databases that were met."""
    with ExitStack() as stack:
        databases = dict[str, schema.Database]()
        has_news = report.stores or any(each.reason == NO_OWNER for _, each in report.skipped)
        linked = [each.url.get_secret_value() for each in configured.links if has_news]
        for address in (*addresses, *linked):
            url = database_url(address)
            if site_of(url, base) not in (site_of(each.url, base) for each in databases.values()):
                try:
                    databases[address] = stack.enter_context(schema.opened(url, base))
                except StoreError as error:
                    report.skip(address, "", str(error))
        tables = Tables(report, databases, configured.links, tenants, base)
        settle_scopes(report, tables, configured, tenants)
        tables.leave_out(_other_tenants(report))
        for found in report.stores:
            if not found.title and _is_by_session(found.block):
                found.by_session = True
                found.change(layout=None)  # it is guessed again, with more to go by
        vetting = Vetting(report, tables, configured)
        vetting.drop_strangers()
        linker = Linker(report, tables, vetting)
        linker.propose()
        subjects = {e for found in report.stores if not found.by_session for e in found.owners}
        for found in [e for e in report.stores if e.by_session and "identifier" not in e.block]:
            if _counts_sessions(found, vetting.people):
                reason = (
                    "its sessions are numbered, and session 7 is not user 7, so it needs a link"
                )
                report.drop(found, reason, is_open=True)
            else:
                _read_as_subjects(found, set(map(canonical, subjects | linker.subjects())))
        tables.add_references()


def _other_tenants(report: Report) -> set[str]:
    """The databases that have only other tenants' stores, and so those tenants' people."""
    theirs = {address for address, each in report.skipped if each.reason == ANOTHER_TENANTS}
    return theirs - {each.address for each in (*report.stores, *report.known)}


def _is_by_session(block: Block) -> bool:
    if threads := block.get("threads"):  # LangGraph's
        return bool(threads.get("layout") == "{subject}")
    return is_a_session(block.get("fields", {}).get("subject", ""))


def _counts_sessions(found: Found, people: People | None) -> bool:
    """An application may well name each session after its user, of whom a few have left."""
    if not (people and found.owners and all(map(str.isdigit, found.owners))):
        return False
    return "namespaces" not in found.block and people.place.share(people.id, found.owners) < 0.9


def _read_as_subjects(found: Found, subjects: set[str]) -> None:
    note = "its owners are sessions' ids, and no link says whose they are, so "
    layout = owner_layout(found.owners, by_session=True, subjects=subjects)
    if layout and "threads" not in found.block:  # which has guessed its own
        found.change(layout=layout)
        found.notes.append(f"{note}each is read as {layout}. Confirm the subject's part")
    else:
        found.notes.append(f"{note}the whole id is taken for the subject")
        if any(map(str.isdigit, found.owners)):
            found.notes.append(
                "confirm that session 7 is user 7's, or that user's erasure takes it"
            )
        are_known = not subjects.isdisjoint(map(canonical, found.owners))
        if are_random(found.owners) and are_known == found.settings.owners_are_sessions:
            found.change(owners_are_sessions=not are_known)
        if found.owners and not are_known and (subjects or are_random(found.owners)):
            found.notes.append("none of those ids is a known subject's, so it needs a link")
