"""Installs the project away from the checkout, as a user would."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.processes import ROOT
from tests.test_docs import blocks

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(environment, *requirement):
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install"]
    run(*pip, "--constraint", ROOT / "constraints.txt", *requirement)


@pytest.fixture
def checkout(tmp_path):
    """A repository of the files that would be committed."""
    copy = tmp_path / "checkout"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
        run("git", *step, cwd=copy)
    return copy


def test_the_demo_runs_from_a_wheel_with_only_its_declared_dependencies(tmp_path, checkout):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, checkout)
    [wheel] = tmp_path.glob("*.whl")
    shutil.rmtree(checkout)
    install(tmp_path / "env", "--no-compile", f"{wheel}[all]")
    command, kept = tmp_path / "env/bin/memwarden", tmp_path / "kept"
    printed = run(command, "demo", "--data-dir", kept, cwd=tmp_path)
    assert "Everything held" in printed
    assert "20 of 20" in printed
    run(command, "verify", kept / "receipt.json", "--key", kept / "public.pem")


def test_the_demo_runs_from_a_git_url_and_ignores_a_real_installations_settings(tmp_path, checkout):
    install(tmp_path / "env", "--no-deps", f"git+{checkout.as_uri()}")
    # The dependencies are borrowed from this environment, whose link to the checkout is not read.
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    variables = {**os.environ, "MEMWARDEN_DATA_DIR": str(tmp_path / "real")}
    printed = run(tmp_path / "env/bin/memwarden", "demo", cwd=tmp_path, env=variables)
    assert "Everything held" in printed
    assert not (tmp_path / "real").exists()


def test_the_sdk_installs_by_itself(tmp_path, checkout):
    install(tmp_path / "env", checkout / "client")
    script = "import memwarden, pkgutil; print(*(each.name for each in pkgutil.iter_modules()))"
    modules = run(tmp_path / "env/bin/python", "-c", script, cwd=tmp_path).split()
    assert "httpx" in modules
    assert {"control", "fastapi", "pydantic"}.isdisjoint(modules)
    assert list(tmp_path.glob("env/lib/*/site-packages/memwarden/py.typed"))


def test_the_docs_connector_passes_the_installed_conformance_suite(tmp_path, checkout):
    source = f"git+{checkout.as_uri()}"
    install(tmp_path / "env", "--no-deps", source, f"{source}#subdirectory=conformance")
    shutil.rmtree(checkout)
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    connector, tests = blocks("docs/connectors.md", "python")
    (packages / "json_store.py").write_text(connector)
    (about := packages / "json_store-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: json-store\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[memwarden.stores]\njson = json_store:JsonSettings")
    (tmp_path / "test_json.py").write_text(tests)
    variables = {**os.environ, "MEMWARDEN_DATA_DIR": str(tmp_path / "real")}
    python = [tmp_path / "env/bin/python", "-I"]
    printed = run(*python, "-m", "pytest", "test_json.py", cwd=tmp_path, env=variables)
    assert int(re.search(r"(\d+) passed", printed)[1]) >= 19
    assert not (tmp_path / "real").exists()
