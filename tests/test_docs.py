"""Runs the examples in the docs."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

from control.config import load_config
from tests.support.processes import BIN, ROOT, serving
from tests.support.world import write_config


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, folder):
    variables = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=variables, text=True)


def test_the_erasure_examples_run(tmp_path):
    (tmp_path / "memwarden.toml").write_text(blocks("README.md", "toml")[0])
    with closing(sqlite3.connect(tmp_path / "chat.db")) as db:
        db.executescript(
            "CREATE VIRTUAL TABLE messages USING fts5(user_id, body);"
            "INSERT INTO messages VALUES ('alice', 'Has a knee operation'), ('bob', 'Likes tea')"
        )
    script = blocks("README.md", "sh")[1:] + blocks("docs/security.md", "sh")
    printed = shell("".join(script), tmp_path)
    assert re.search(r"transcripts +attached +purged +1 ", printed)
    assert printed.count("Verified") == 2


def test_the_sdk_example_runs(tmp_path):
    config = write_config(tmp_path)
    with serving(config) as url:
        example = blocks("docs/memory.md", "python")[0].replace("http://127.0.0.1:8750", url)
        (tmp_path / "agent.py").write_text(example)
        printed = shell(f"{blocks('docs/memory.md', 'sh')[0]}{sys.executable} agent.py", tmp_path)
    assert "Prefers refunds by card</memory>" in printed


def test_the_example_stores_are_a_valid_config(tmp_path):
    (tmp_path / "c.toml").write_text(blocks("docs/stores.md", "toml")[0])
    assert len(load_config(tmp_path / "c.toml").settings.stores) == 3


def test_the_tests_and_files_that_the_docs_name_exist():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name in re.findall(r"`(test_\w+)`", page.read_text()):
            assert f"def {name}(" in tests, name
        for link in re.findall(r"]\(([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), link
