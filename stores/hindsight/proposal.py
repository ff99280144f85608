"""Proposes blocks from the names of the banks, and from the tags of some documents."""

from collections import defaultdict

from stores.addresses import database_url, inspecting
from stores.hindsight.database import Database
from stores.naming import Naming
from stores.naming_guess import SAMPLE_SIZE, guess_template, unnamed
from stores.settings import Proposal, Skipped
from stores.sql.postgresql.connection import connect, transaction, values

_BANKS = f"SELECT bank_id FROM banks LIMIT {SAMPLE_SIZE}"
_TAGS = f"SELECT bank_id, unnest(tags) FROM (SELECT * FROM documents LIMIT {SAMPLE_SIZE * 10}) d"


def propose(address: str) -> list[Proposal]:
    url, tags = database_url(address), defaultdict[str, set[str]](set)
    with inspecting(), connect(url) as db, transaction(db):
        Database(db, url)  # refuses a version that is not known
        banks = values(db, _BANKS)
        for bank, tag in db.execute(_TAGS):
            tags[bank].add(tag)
    personal = guess_template(banks)
    rest = [each for each in banks if not Naming(personal or "", "bank").subject_in(each)]
    shared = {bank: tag for bank in rest if (tag := guess_template(tags[bank]))}
    found: list[Proposal] = [{"url": url, "bank": personal}] if personal else []
    for bank, tag in sorted(shared.items()):
        if len(shared) == 1 and not personal:
            found.append({"url": url, "bank": bank, "tag": tag})
        else:  # each may be another tenant's
            reason = f'if its users are this tenant\'s, add a block with bank = "{bank}" and'
            found.append(Skipped(f"bank {bank}", f'{reason} tag = "{tag}"'))
    if len(shared) < len(rest) or not banks:
        found.append(Skipped("other banks" if found else "its banks", unnamed("bank")))
    return found
