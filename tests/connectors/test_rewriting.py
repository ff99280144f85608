"""A rewrite loses nothing that an application writes, and survives a kill."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from stores.rewriting import drafts, exchange
from stores.rewriting.drafts import RewriteRefusedError

OLD, NEW = b"alice 1\nbob 1\nalice 2\n", b"bob 1\n"
APPENDER = """import os, sys, time
for number in range(10**9):
    with open(sys.argv[1], "a") as file:
        file.write(f"{sys.argv[2]} {number}\\n")
    time.sleep(number % 2 / 1000)
    if os.path.exists(sys.argv[1] + ".stop"):
        sys.exit(print(number + 1))
"""


def without_alice(files):
    for each in files:
        lines = each.read().splitlines(keepends=True)
        each.write(b"".join(line for line in lines if not line.startswith(b"alice")))


def in_this_process(due, _):
    return exchange._make_all(due, drafts.WAITS)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(drafts, "WAITS", exchange.Waits(for_a_close=0.05, for_late_opens=0))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "log").write_bytes(OLD)
    return tmp_path / "log"


@pytest.fixture
def at_the_exchange(monkeypatch):
    """Has the application act in the instant before the two files change places."""

    def arrange(act, real=exchange._exchange):
        acts = iter([act])
        monkeypatch.setattr(drafts, "_exchange", in_this_process)
        monkeypatch.setattr(
            exchange, "_exchange", lambda *names: (next(acts, lambda: None)(), real(*names))
        )

    return arrange


def append(path, line):
    with path.open("ab") as file:
        file.write(line)


def files_in(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_mode_owner_attributes_and_a_symbolic_link_are_kept(path, tmp_path):
    owner = (1234, 4321) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(path, *owner)
    os.setxattr(path, "user.origin", b"app")
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    drafts.rewrite([link], without_alice)
    status = path.stat()
    assert (status.st_mode & 0o7777, status.st_uid, status.st_gid) == (0o640, *owner)
    assert os.getxattr(path, "user.origin") == b"app"
    assert link.is_symlink()
    assert files_in(tmp_path) == {"log": NEW, "link": NEW}


def test_a_second_hard_link_is_refused_since_it_would_keep_everything(path, tmp_path):
    os.link(path, tmp_path / "other")
    with pytest.raises(RewriteRefusedError, match="hard link"):
        drafts.rewrite([path], without_alice)
    assert path.read_bytes() == OLD


def test_no_file_is_replaced_while_one_of_them_is_open(path, tmp_path):
    (other := tmp_path / "other").write_bytes(OLD)
    with other.open("ab"), pytest.raises(RewriteRefusedError, match="has the file open"):
        drafts.rewrite([path, other], without_alice, assume_stopped=True)
    assert files_in(tmp_path) == {"log": OLD, "other": OLD}


def test_where_the_system_cannot_tell_the_operator_must_say(path, tmp_path, monkeypatch):
    def without_leases(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(fcntl, "fcntl", without_leases)
    with pytest.raises(RewriteRefusedError, match="assume_stopped"):
        drafts.rewrite([path], without_alice)
    drafts.rewrite([path], without_alice, assume_stopped=True)
    assert files_in(tmp_path) == {"log": NEW}


def test_a_line_that_comes_at_the_last_instant_is_carried_over(path, tmp_path, at_the_exchange):
    at_the_exchange(lambda: append(path, b"bob 2\n"))
    drafts.rewrite([path], without_alice)
    assert files_in(tmp_path) == {"log": NEW + b"bob 2\n"}


def test_an_open_that_reaches_the_old_file_late_loses_nothing(path, tmp_path, monkeypatch):
    resolved = os.open(path, os.O_PATH)  # the name is looked up, and the file not yet open
    monkeypatch.setattr(drafts, "_exchange", in_this_process)
    monkeypatch.setattr(time, "sleep", lambda _: append(path / f"/proc/self/fd/{resolved}", b"x\n"))
    drafts.rewrite([path], without_alice)
    os.close(resolved)
    assert files_in(tmp_path) == {"log": NEW + b"x\n"}


def test_one_who_opens_at_the_last_instant_and_stays_keeps_the_file(
    path, tmp_path, at_the_exchange
):
    with ExitStack() as stack:
        files = []
        at_the_exchange(lambda: files.append(stack.enter_context(path.open("ab"))))
        with pytest.raises(RewriteRefusedError, match="has the file open"):
            drafts.rewrite([path], without_alice)
        files[0].write(b"bob 2\n")
    assert files_in(tmp_path) == {"log": OLD + b"bob 2\n"}


def test_a_line_for_the_new_file_is_kept_when_the_old_one_returns(path, tmp_path, monkeypatch):
    late = threading.Thread(target=append, args=(path, b"carol 1\n"))
    real, files = exchange._exchange, []

    def exchanging(*names):
        files.append(None if files else path.open("ab"))
        real(*names)
        if len(files) == 1:
            late.start()
            time.sleep(0.05)

    monkeypatch.setattr(drafts, "_exchange", in_this_process)
    monkeypatch.setattr(exchange, "_exchange", exchanging)
    with pytest.raises(RewriteRefusedError):
        drafts.rewrite([path], without_alice)
    late.join()
    files[0].close()
    drafts.tidy([path])
    assert files_in(tmp_path) == {"log": OLD + b"carol 1\n"}


@pytest.mark.parametrize("by_rename", [False, True])
def test_a_file_that_is_written_anew_meanwhile_is_read_again(
    path, tmp_path, at_the_exchange, by_rename
):
    def save():
        (target := tmp_path / ("next" if by_rename else "log")).write_bytes(b"alice 1\nbob 9\n" * 2)
        target.replace(path)

    at_the_exchange(save)
    drafts.rewrite([path], without_alice)
    drafts.tidy([path])
    assert files_in(tmp_path) == {"log": b"bob 9\n" * 2}


@pytest.mark.slow
def test_busy_applications_lose_no_line_and_have_none_twice(path, monkeypatch):
    monkeypatch.setattr(drafts, "WAITS", exchange.Waits(for_a_close=10, for_late_opens=0.25))
    commands = {name: [sys.executable, "-Sc", APPENDER, path, name] for name in ("carol", "dave")}
    writers = {n: subprocess.Popen(each, stdout=subprocess.PIPE) for n, each in commands.items()}
    try:
        for _ in range(6):
            drafts.rewrite([path], without_alice)
    finally:
        path.with_suffix(".stop").touch()
        counts = {name: int(each.communicate()[0]) for name, each in writers.items()}
    lines = path.read_text().splitlines()
    for name, count in counts.items():
        assert [e for e in lines if e.startswith(name)] == [f"{name} {n}" for n in range(count)]
    assert len(lines) == 1 + sum(counts.values())


def killed_at(nth, path):
    """Rewrites in a process that is killed before its nth call to the system. False if it ends."""
    if not (victim := os.fork()):
        calls = iter(range(1, nth))

        def count(_, event, function):
            is_a_step = event == "c_call" and function.__module__ in ("posix", "fcntl", "time")
            if is_a_step and next(calls, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.setprofile(count)
            drafts.rewrite([path], without_alice)
        finally:
            sys.setprofile(None)
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(victim, 0)[1])


@pytest.mark.slow
@pytest.mark.parametrize("whole", [False, True], ids=["memwarden", "the machine"])
def test_a_kill_at_any_point_leaves_the_old_file_or_the_new(path, tmp_path, monkeypatch, whole):
    if whole:
        monkeypatch.setattr(drafts, "_exchange", in_this_process)
    seen, nth = set(), 1
    while killed_at(nth, path):
        with drafts.opened(tmp_path, drafts.FOLDER) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)  # until the exchange has ended
        seen.add(content := path.read_bytes())
        if whole:
            append(path, b"bob 2\n")
            drafts.tidy([path])
        assert files_in(tmp_path) == {"log": content + b"bob 2\n" * whole}
        path.write_bytes(OLD)
        nth += 1
    assert seen == {OLD, NEW}
