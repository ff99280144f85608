import subprocess
import sys

import pytest

from control.app.demo.show import run

# Native code is beyond an audit hook. The only native client here is gRPC, given 127.0.0.1.
WATCHED_DEMO = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print("CONNECTION", [each for each in arguments if isinstance(each, (str, tuple))])

sys.addaudithook(watch)
import socket
socket.getaddrinfo("127.0.0.1", 1)
from control.app.main import main
main()
"""


@pytest.mark.slow
def test_the_demo_makes_no_connection_beyond_loopback(tmp_path):
    command = [sys.executable, "-c", WATCHED_DEMO, "demo"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    connections = [line for line in printed.splitlines() if line.startswith("CONNECTION")]
    assert connections  # the hook saw the script's own look-up
    assert [line for line in connections if "127.0.0.1" not in line] == []
    assert list(tmp_path.iterdir()) == []


def test_the_demo_reports_what_it_measures_and_spares_a_used_folder(tmp_path, monkeypatch, capsys):
    (tmp_path / "memwarden.toml").write_text("mine")
    monkeypatch.setattr("stores.milvus.store.rebuild", lambda _: [])
    assert not run(tmp_path)
    assert "DID NOT HOLD" in capsys.readouterr().out
    assert (tmp_path / "memwarden.toml").read_text() == "mine"
