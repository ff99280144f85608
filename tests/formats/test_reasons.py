"""A case stores its reasons as codes with values. The release stored sentences."""

from string import Formatter

import pytest
from sqlalchemy import create_engine, select, text

from control.core.migrations.chains import migrate
from control.rules.fences.models import has_reason, steps
from erase.reasons import STORED, Why, dump, words

# Each code that a case may have stored, with the names of its values. Only add to it.
STORED_CODES = """
NOT_CHECKED_YET NOT_CHECKED:doubts STILL_FOUND:count DELETE_FAILED:error DELETE_ACKNOWLEDGED
NOTHING_FOUND REMARK:text RESIDUE:count:places BYTES_MAY_REMAIN:places BYTES_REMOVED
REWRITTEN_AND_SEARCHED:count REWRITTEN ITS_FILES PURGE_OFF:leftovers PURGE_WAITS:leftovers:error
PURGE_FAILED:leftovers:error DELETE_CUT_SHORT:error IDENTIFIER_IN_FILES:places SEARCH_FAILED:error
SEARCH_BLIND ELSEWHERE:places MISSED_OWNER HAS_NO_ID:by RETAINED:places NOT_SEARCHED:places
EXCLUDED:count DEFERRED CROSS_CHECK_FAILED:error OWNER_IN_DOUBT:place NAME_IN_DOUBT:place
FIELD_IN_DOUBT:place KEY_IN_DOUBT:place UNREADABLE:place:error HELD:locks:count
HELD_UNTIL:locks:day:count TIED NOTHING_DELETED REST_DELETED WOULD_DELETE:count WOULD_DELETE_NOTHING
WOULD_KEEP:count WOULD_LEAVE_BYTES:places WOULD_NOT_REACH:places WOULD_NOT_SETTLE:questions
WALK_STOPPED:causes ID_SHARED:type ID_REUSED:link LINK_DOWN:link:error TOO_MANY_IDS:link:most
NO_FILE_SEARCHED DETACHED:by:day MANUAL_STEP:instructions WAITS_FOR_RELEASE ATTESTED:by:day
BACKUP:day NOT_DONE KEY_DESTROYED CALLED_OFF LOST CUT_BY_RESTORE ASK_AGAIN REMAINED_BEFORE_RESTORE
PLACE:place:count MORE:count
"""
TO_DO = "Someone must do this and then attest it: Shred the file"
TIED = "Kept under a legal hold on linked data: 1 record. The rest is deleted."
LOST = "The data was restored from before this erasure. Its verdicts are in its receipt alone."
ODD = 'Bytes may remain in {x}; "code":"TIED"; 100% of "code":"LOST".'


def test_every_stored_code_is_still_worded_from_the_values_that_it_has():
    stored = {code: set(values) for code, *values in (e.split(":") for e in STORED_CODES.split())}
    assert stored.keys() == {why.name for why in Why}
    for why in Why:
        assert {name for _, name, _, _ in Formatter().parse(why.value) if name} <= stored[why.name]


def test_a_long_list_is_stored_short_and_its_items_stay_text():
    places = [Why.PLACE(place=f"{{t{n}}}", count=n) for n in (*range(1, 1001), 1)]
    [reason] = STORED.validate_json(dump(Why.ELSEWHERE(places=places)))
    assert len(reason.values["places"]) == 21
    assert str(reason).startswith("The subject is still in {t1} (1 record); {t2} (2 records); ")
    assert str(reason).endswith("{t20} (20 records); and 980 more.")


@pytest.mark.parametrize(
    ("kind", "state", "detail", "now", "codes"),
    [
        ("ladybug", "held", TIED, TIED, {Why.TIED}),
        ("ledger", "unchecked", LOST, LOST, {Why.LOST}),
        ("manual", "held", f"{Why.WAITS_FOR_RELEASE()} {TO_DO}", TO_DO, set()),
        ("sql", "deleted", ODD, ODD, set()),
    ],
)
def test_a_step_of_the_release_keeps_its_words_and_gets_its_codes(kind, state, detail, now, codes):
    with create_engine("sqlite://").connect() as db:
        migrate(db, "data", "data_0013")
        db.execute(
            text("""INSERT INTO erasure_steps
                (erasure_id, store, tenant_id, kind, step, state, found, remaining, detail)
                VALUES ('e', 's', 't', :kind, 'done', :state, 1, 0, :detail)"""),
            {"kind": kind, "state": state, "detail": detail},
        )
        migrate(db, "data")
        assert words(STORED.validate_json(db.scalar(select(steps.c.reasons)))) == now
        found = {w for w in (Why.TIED, Why.LOST) if db.scalar(select(has_reason(w)))}
        assert found == codes
