"""An OPA server from conda-forge."""

from contextlib import contextmanager

from tests.support.processes import ROOT, free_port, listening


@contextmanager
def opa_server(log, *sources, port=None):
    """Yields its URL. Its log holds every question that it was asked."""
    port = port or free_port()
    options = ["--server", "--addr", f"127.0.0.1:{port}", "--skip-version-check"]
    command = [ROOT / ".tools/bin/opa", "run", *options, "--set", "decision_logs.console=true"]
    with listening([*command, *sources], port, log):
        yield f"http://127.0.0.1:{port}"
