"""What a connector with `has_snapshots` must do.

Subclass `Snapshots`, and give it the fixture `store` of the conformance suite. That store also
needs `add` and `delete_natively`, and a note's number must decide its record's id.
"""

from dataclasses import replace

import pytest

from stores.contract import StoreError, Swap

from ..support.stores import as_contents, notes_of
from ..support.world import TENANT
from .conformance import Isolated, UnderTest

OTHER = "acme-corp"
OURS = notes_of("alice", "bob", "o'brien", "zo\u00eb", each=1)
THEIRS = notes_of((OTHER, "alice"), ("ACME", "bob"), each=1, start=10)


class Snapshotted(UnderTest):
    """Each call has a connector of its own, as it would in another process."""

    def capture(self, tenant=TENANT, ids=None):
        """The images by their text."""
        with (connector := self.connector()).session():
            images = list(connector.capture(tenant, ids))
        assert len({image.id for image in images}) == len(images)
        return {image.text: image for image in images}

    def put_back(self, swaps, tenant=TENANT):
        with (connector := self.connector()).session():
            return connector.put_back(tenant, swaps)

    def overwrite(self, note, **changes):
        self.store.delete_natively([note])
        self.store.add([changed := replace(note, **changes)])
        return changed


def swaps_between(now, wanted):
    now, wanted = ({image.id: image for image in each.values()} for each in (now, wanted))
    ids = sorted(each for each in now.keys() | wanted.keys() if now.get(each) != wanted.get(each))
    return [Swap(each, now.get(each), wanted.get(each)) for each in ids]


class Snapshots(Isolated):
    @pytest.fixture
    def filled(self, store, tmp_path):
        filled = Snapshotted(store, tmp_path)
        filled.fill(OURS + THEIRS)
        return filled

    def test_a_capture_holds_one_tenant_and_is_the_same_each_time(self, filled):
        assert filled.connector().has_snapshots
        images = filled.capture()
        assert {text: (each.subject, each.whole) for text, each in images.items()} == {
            note.text: (note.subject, True) for note in OURS
        }
        ours, (theirs,) = images[OURS[0].text], filled.capture(OTHER).values()
        assert filled.capture(ids=[ours.id, ours.id, theirs.id]) == {ours.text: ours}
        assert filled.capture(ids=[]) == {}

    def test_what_was_changed_removed_and_added_is_put_back_and_can_be_again(self, filled, store):
        before = filled.capture()
        filled.overwrite(OURS[0], text="Send refunds elsewhere")
        store.delete_natively([OURS[1]])
        store.add(notes_of("carol", each=1, start=20))
        swaps = swaps_between(filled.capture(), before)
        assert len(swaps) == 3
        for _ in range(2):
            assert filled.put_back(swaps) == {}
            assert filled.contents() == as_contents(OURS + THEIRS)
        assert filled.capture() == before

    def test_a_record_that_is_not_as_expected_is_left_and_the_rest_are_made(self, filled, store):
        before = filled.capture()
        filled.overwrite(OURS[0], text="poison")
        store.delete_natively(OURS[1:3])
        store.add(added := notes_of("carol", each=1, start=20))
        swaps = swaps_between(filled.capture(), before)
        later = [filled.overwrite(each, text=f"good {each.number}") for each in (OURS[0], *added)]
        store.add([returned := replace(OURS[1], text="good, and new")])
        refused = filled.put_back(swaps)
        assert refused.keys() == {swap.id for swap in swaps} - {before[OURS[2].text].id}
        assert not any(name in why for why in refused.values() for name in ("alice", "good"))
        assert filled.contents() == as_contents([*later, returned, *OURS[2:], *THEIRS])

    def test_another_tenants_record_is_never_touched(self, filled):
        ours, (theirs,) = filled.capture()[OURS[0].text], filled.capture(OTHER).values()
        taken = filled.overwrite(OURS[0], tenant=OTHER, text="theirs now")
        filled.put_back([Swap(theirs.id, theirs, None), Swap(ours.id, None, ours)])
        assert theirs.id in filled.put_back([Swap(theirs.id, theirs, replace(ours, id=theirs.id))])
        assert set(filled.contents()) >= set(as_contents([taken, *THEIRS]))

    def test_a_missing_store_is_an_error_and_never_an_empty_capture(self, store, tmp_path):
        store.remove()
        with pytest.raises(StoreError):
            Snapshotted(store, tmp_path).capture()
        assert not store.exists()


class SnapshotsOfFiles(Snapshots):
    """For a store whose records are no more than their text."""

    def test_other_lines_can_be_put_in_a_file(self, filled):
        image, lines = filled.capture()[OURS[0].text], "\ufeffZo\u00eb\r\nlikes tea\n"
        edited = filled.connector().with_text(image, lines)
        assert filled.put_back([Swap(image.id, image, edited)]) == {}
        assert filled.capture()[lines] == edited
        assert filled.contents() == as_contents([replace(OURS[0], text=lines), *OURS[1:], *THEIRS])
