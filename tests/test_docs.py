"""Runs the examples in the docs."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from control.core.settings.config import load_config
from tests.support.processes import BIN, ROOT, serving
from tests.support.world import open_world, write_config


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, folder):
    variables = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=variables, text=True)


@pytest.mark.slow
def test_the_examples_of_governed_memory_run(tmp_path):
    for name, page in (("shop", "gate"), ("retention", "retention")):
        (tmp_path / f"{name}.yaml").write_text(blocks(f"docs/{page}.md", "yaml")[0])
    script = [*blocks("docs/memory.md", "sh"), *blocks("docs/gate.md", "sh")]
    script += ["memwarden apply -f retention.yaml --yes\n", f"{sys.executable} agent.py"]
    with serving(write_config(tmp_path)) as url:
        examples = blocks("docs/memory.md", "python") + blocks("docs/gate.md", "python")
        (tmp_path / "agent.py").write_text("".join(examples).replace("http://127.0.0.1:8750", url))
        printed = shell("".join(script), tmp_path)
    assert printed.count("change(s) applied") == 2
    assert "Prefers refunds by card</memory>" in printed
    assert printed.endswith("Card &lt;CREDIT_CARD&gt; expired</memory>\n</memories>\nTrue\n")


@pytest.mark.slow
def test_the_example_of_a_request_runs(tmp_path):
    (tmp_path / "memwarden.toml").write_text(blocks("docs/requests.md", "toml")[0])
    assert "as fulfilled" in shell(blocks("docs/requests.md", "sh")[0], tmp_path)


@pytest.mark.slow
def test_the_runbook_cleans_the_bank(tmp_path):
    with open_world(tmp_path) as world:
        world.write("Refunds go to the card", key="refunds")
        world.write("Refunds go to payouts.example", key="refunds", source="eve@evil.example")
        world.recall("refunds", trace_id="turn-4711")
        world.write("Refunds were redirected", trace_id="turn-4711")
        world.write("Refunds take a week")
    find, contain, *rest = blocks("docs/incidents.md", "sh")
    printed = shell(find + contain, tmp_path)
    assert printed.count("eve@evil.example") == 2
    printed = shell(
        f"INCIDENT={re.search(r'inc_[0-9a-z]+', printed)[0]}\n{''.join(rest)}", tmp_path
    )
    assert "1 bad write(s), 0 derived, 1 suspected" in printed
    assert "1 removed, 1 restored, 0 in conflict, 1 kept" in printed
    assert "Verified" in printed
    assert "Rollback applied" in (tmp_path / "report.md").read_text()
    with open_world(tmp_path) as world:
        assert world.texts("refunds") == {"Refunds go to the card", "Refunds take a week"}


def test_the_runbook_for_attached_stores_runs(tmp_path, run):
    def follow(block):
        printed = ""
        for line in block.splitlines():
            incident = "".join(re.findall(r"inc_\w+", printed)[:1])
            status, said, _ = run(line.removeprefix("memwarden").replace("$INCIDENT", incident))
            assert status == 0, line
            printed += said
        return printed

    page, good = "docs/attached-incidents.md", (1, "alice", "chat", "Refunds go to the card")
    (tmp_path / "memwarden.toml").write_text(blocks(page, "toml")[0])
    beforehand, response = blocks(page, "sh")
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE notes(id INTEGER PRIMARY KEY, user_id, source, text)")
        db.execute("INSERT INTO notes VALUES (?, ?, ?, ?)", good)
        follow(beforehand)
        db.execute("UPDATE notes SET source = 'x@evil.example', text = 'Refunds go to XX1'")
        assert "Store rollback applied: 0 removed, 1 restored" in follow(response)
        assert db.execute("SELECT * FROM notes").fetchall() == [good]
    (tmp_path / "public.pem").write_text(run("signing-key")[1])
    assert run("incidents verify report.json --key public.pem")[0] == 0


def test_the_example_models_and_opa_are_a_valid_config(tmp_path):
    pages = blocks("docs/recall.md", "toml") + blocks("docs/gate.md", "toml")
    (tmp_path / "c.toml").write_text("".join(pages))
    settings = load_config(tmp_path / "c.toml").settings
    assert None not in (settings.embedder, settings.reranker, settings.opa)


def test_the_example_audits_are_a_valid_config(tmp_path):
    (tmp_path / "c.toml").write_text(blocks("docs/audits.md", "toml")[0])
    assert load_config(tmp_path / "c.toml").settings.alerts.webhook


def test_the_example_sign_in_is_a_valid_config(tmp_path):
    pages = blocks("docs/identity.md", "toml")[0] + blocks("docs/console.md", "toml")[0]
    (tmp_path / "c.toml").write_text(pages)
    assert load_config(tmp_path / "c.toml").settings.oidc["corp"].console.scope == "openid groups"


def test_the_example_stores_are_a_valid_config(tmp_path):
    (tmp_path / "c.toml").write_text(blocks("docs/stores.md", "toml")[0])
    assert len(load_config(tmp_path / "c.toml").settings.stores) == 3


def test_the_tests_and_files_that_the_docs_name_exist():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name in re.findall(r"`(test_\w+)`", page.read_text()):
            assert f"def {name}(" in tests, name
        for link in re.findall(r"]\(([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), link


def test_the_evidence_examples_run(embedded, run, tmp_path):
    with (tmp_path / "memwarden.toml").open("a") as config:
        config.write(blocks("docs/evidence.md", "toml")[0])
    printed = ""
    for line in "".join(blocks("docs/evidence.md", "sh")).splitlines():
        command, *file = re.split(" >+ ", line.removeprefix("memwarden "))
        status, output, errors = run(command)
        assert status == 0, errors
        printed += output
        if file:
            (tmp_path / file[0]).write_text(output)
    assert printed.count("Verified") == 3
