"""The files are read here as bytes, by another process, as closing them would cancel locks."""

import random
import subprocess
import threading
from contextlib import closing

import pytest

from control.base import db, scrubbing
from control.base.db import Database

MARK = b"\xfe\xed\xfa\xce"
ADD = "INSERT INTO words VALUES (?, ?)"


class Words:
    """Random keys make SQLite move rows between pages, which leaves copies behind."""

    def __init__(self, database, file):
        self.database, self.file, self.rng, self.kept = database, file, random.Random(0), {}
        self.run("CREATE TABLE words (word PRIMARY KEY, said) WITHOUT ROWID")
        # Pages of an overflow hold anything, also what looks like a tree's page.
        self.kept[b"long"] = b"\x0d\x00\x00\x00\x01\x0f\x00" * 9000
        self.run(ADD, list(self.kept.items()))
        self.add(20_000)

    def run(self, *statement):
        with self.database.write() as connection:
            connection.exec_driver_sql(*statement)

    def add(self, count):
        new = {self.rng.randbytes(8) + MARK: b"." * self.rng.randrange(30) for _ in range(count)}
        self.run(ADD, list(new.items()))
        self.kept |= new

    def delete(self, count):
        gone = self.rng.sample(sorted(self.kept.keys() - {b"long"}), count)
        self.run("DELETE FROM words WHERE word = ?", [(each,) for each in gone])
        for each in gone:
            del self.kept[each]
        return set(gone)

    def in_files(self):
        raw = subprocess.check_output(["cat", self.file, f"{self.file}-wal"])
        return {piece[-8:] + MARK for piece in raw.split(MARK)}

    def are_intact(self):
        with self.database.read() as connection:
            rows = dict(connection.exec_driver_sql("SELECT * FROM words").all())
            check = connection.exec_driver_sql("PRAGMA integrity_check").scalar()
        return (rows, check) == (self.kept, "ok")


@pytest.fixture
def words(tmp_path, monkeypatch):
    monkeypatch.setattr(db, "SMALL_PAGES", 0)
    with closing(Database(None, tmp_path, tmp_path / "data.db")) as database:
        yield Words(database, tmp_path / "data.db")


def with_copies_left(words):
    gone = words.delete(5000)
    assert scrubbing.empty_log(words.file, words.database._turns, 5)
    assert gone & words.in_files()  # `secure_delete` is not enough
    return gone


@pytest.mark.slow
def test_no_copy_of_a_deleted_row_outlives_a_scrub_that_rewrites_nothing(words):
    gone, size = with_copies_left(words), words.file.stat().st_size
    assert words.database.scrub()
    assert not gone & words.in_files()
    assert words.file.stat().st_size == size
    words.add(2000)  # from the pages that the connection had cached
    assert not gone & words.in_files()
    assert words.are_intact()


@pytest.mark.slow
def test_a_scrub_loses_no_write_that_is_made_meanwhile(words):
    gone, done = with_copies_left(words), threading.Event()

    def write():
        while not done.wait(0.002):
            words.add(50)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        assert words.database.scrub()
    finally:
        done.set()
        thread.join()
    assert not gone & words.in_files()
    assert words.are_intact()


@pytest.mark.slow
def test_a_page_that_is_written_during_the_pass_brings_no_copy_back(words, monkeypatch):
    gone, zero = with_copies_left(words), scrubbing._zero_unallocated

    def after_writes(*arguments):
        monkeypatch.setattr(scrubbing, "_zero_unallocated", zero)
        words.run("UPDATE words SET said = replace(said, '.', '!') WHERE length(said) = 1")
        zero(*arguments)

    monkeypatch.setattr(scrubbing, "_zero_unallocated", after_writes)
    assert scrubbing._clear(str(words.file), 5)
    assert scrubbing.empty_log(words.file, words.database._turns, 5)
    assert not gone & words.in_files()


@pytest.mark.slow
@pytest.mark.parametrize("small", [0, 10**6])
def test_a_scrub_is_not_done_while_a_reader_sees_the_rows(words, monkeypatch, small):
    monkeypatch.setattr(db, "SMALL_PAGES", small)
    with words.database.read() as reader, monkeypatch.context() as patch:
        patch.setattr(scrubbing, "WAIT_SECONDS", 0.1)
        reader.exec_driver_sql("SELECT count(*) FROM words").all()
        gone = words.delete(100)
        assert not words.database.scrub()
        assert gone <= words.in_files()
    assert words.database.scrub()
    assert not gone & words.in_files()


@pytest.mark.slow
def test_a_database_with_pointer_maps_is_rewritten_instead(words):
    with words.database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
        connection.exec_driver_sql("VACUUM")
    gone = words.delete(5000)
    assert words.database.scrub()
    assert not gone & words.in_files()
    assert words.are_intact()
