"""The conformance suite on the kinds `jsonl` and `json_document`."""

import pytest

from stores.rewriting import drafts
from tests.connectors.conformance import Requests, StoreWithReadableFiles, summary
from tests.connectors.conformance_snapshots import Snapshots
from tests.connectors.test_rewriting import in_this_process
from tests.support.json_files import JsonByOwner, JsonLines, JsonList, LinesWithoutIds
from tests.support.stores import notes_of

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _no_application_is_running(monkeypatch):
    monkeypatch.setattr(drafts, "WAITS", drafts.WAITS._replace(for_late_opens=0))
    monkeypatch.setattr(drafts, "_exchange", in_this_process)


class TestSharedFiles(StoreWithReadableFiles, Requests):
    @pytest.fixture(params=[LinesWithoutIds, JsonList])
    def store(self, request, tmp_path):
        return request.param(tmp_path)

    # A delete leaves no bytes, so there is no purge to allow or to fail.
    test_what_the_stores_own_delete_left_earlier_is_purged = None
    test_without_leave_to_purge_the_state_is_deleted = None
    test_a_purge_that_does_nothing_is_caught_by_the_search = None

    def test_a_text_that_lost_its_record_is_found(self, it, store, monkeypatch):
        def disown(*_):
            store.fill(notes[1:])
            rest = store.path.read_text().replace('"version": 1', f'"version": "{notes[0].text}"')
            store.path.write_text(rest if notes[0].text in rest else rest + notes[0].text)

        it.fill(notes := notes_of("alice", "bob", each=1))
        monkeypatch.setattr(it.connector_class(), "_delete", disown)
        assert summary(it.erase("alice")) == ("remaining", 1, 1)


class TestSnapshots(Snapshots):
    @pytest.fixture(params=[JsonLines, JsonList, JsonByOwner])
    def store(self, request, tmp_path):
        return request.param(tmp_path)
