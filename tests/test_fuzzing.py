import re
import subprocess
import sys

import pytest

from tests.support.processes import ROOT


@pytest.mark.slow
def test_schemathesis_finds_no_server_error():
    command = [sys.executable, "-m", "tests.support.fuzzing", "--cases", "2"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"^(\d+) requests", done.stdout, re.MULTILINE)[1]) > 1000
