"""Compile the gate's Rego to Wasm: `python -m tools.compile_policy OUTPUT`."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def compile_policy() -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle.tar.gz")
        sources = ["actions/actions.rego", "gate/gate.rego"]
        build = ["build", "--target", "wasm", "--output", bundle, *sources]
        # The module embeds the source's path, so it is given relative to the working folder.
        subprocess.run([ROOT / ".tools/bin/opa", *build], cwd=ROOT / "policies/rego", check=True)
        with tarfile.open(bundle) as archive:
            module = archive.extractfile("/policy.wasm")
            assert module is not None
            return module.read()


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(compile_policy())
