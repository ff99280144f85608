"""Real servers that keep their data through a kill, and come back on the same port."""

import os
import signal
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import hvac

from tests.support.postgresql import Cluster
from tests.support.processes import BIN, ROOT, eventually, free_port, listening
from tests.support.programs import installed


class Service:
    def __init__(self, log, port, command, is_ready, **options):
        self.log, self.port, self.url = log, port, f"http://127.0.0.1:{port}"
        self._command, self._is_ready, self._options = command, is_ready, options
        self._running = ExitStack()

    def __enter__(self):
        started = listening(self._command, self.port, self.log, **self._options)
        self.process = self._running.enter_context(started)
        try:
            eventually(lambda: self._is_ready(self), 240)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self, *_):
        """With its children, so that none of them tidies up."""
        doomed = _stopped_with_children(self.process.pid) if self.process.poll() is None else []
        for pid in doomed:
            os.kill(pid, signal.SIGKILL)
        self._running.close()
        eventually(lambda: not any(map(_is_alive, doomed)))

    __exit__ = kill

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.__enter__()


def _stopped_with_children(pid):
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: _status(pid)[0] in "TZ")
    everyone = [int(each.name) for each in Path("/proc").glob("[0-9]*")]
    children = [each for each in everyone if _status(each)[1] == str(pid)]
    return [*(each for child in children for each in _stopped_with_children(child)), pid]


def _status(pid):
    """Its state and its parent."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    return "Z", ""


def _is_alive(pid):
    return _status(pid)[0] not in "ZX"


def _answers(path):
    def is_ready(service):
        assert service.process.poll() is None, service.log.read_text()
        return httpx.get(service.url + path, timeout=240).is_success

    return is_ready


def memwarden(config, within=(), **variables):
    port = free_port()
    command = [*within, BIN / "memwarden", "serve", "--config", config, "--port", port]
    log = config.parent / "server.log"
    return Service(log, port, command, _answers("/readyz"), env={**os.environ, **variables})


def opa(folder):
    port = free_port()
    command = [ROOT / ".tools/bin/opa", "run", "--server", "--skip-version-check"]
    command += ["--addr", f"127.0.0.1:{port}", "--log-level", "error", ROOT / "policies/rego"]
    return Service(folder / "opa.log", port, command, _answers("/health"))


def vault(folder):
    """On files, as its development mode forgets all keys. Each start unseals it."""
    port, config = free_port(), folder / "vault.hcl"
    config.write_text(
        f'storage "file" {{ path = "{folder}/vault" }}\n'
        f'listener "tcp" {{ address = "127.0.0.1:{port}"\n tls_disable = true }}\n'
        "disable_mlock = true\ndisable_clustering = true\n"
    )

    def unseal(service):
        client = hvac.Client(service.url, token="", timeout=240)
        if is_new := not client.sys.is_initialized():
            made = client.sys.initialize(1, 1)
            service.share, service.token = made["keys"][0], made["root_token"]
        client.sys.submit_unseal_key(service.share)
        if is_new:
            client.token = service.token
            client.sys.enable_secrets_engine("transit")
        return True

    command = [installed("vault") / "bin/vault", "server", f"-config={config}"]
    variables = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    return Service(folder / "vault.log", port, command, unseal, env=variables)


@contextmanager
def postgresql(megabytes=None):
    """With fsync on, unlike the server that the other tests share. With a size, its tables are on
    a tmpfs that only its own namespace has, and that `disk` leads to."""
    with tempfile.TemporaryDirectory(prefix="memwarden-postgresql-") as scratch:
        cluster = Cluster(Path(scratch))
        # A killed server would leave these in /dev/shm.
        command = [*cluster.command, "-c", "dynamic_shared_memory_type=mmap"]
        tables = Path(scratch, "data/base")
        if megabytes:
            (tables / "ballast").touch()  # from outside the namespace, root can add no file
            tables.rename(f"{tables}.first")
            mount = f'mkdir "$0" && mount -t tmpfs -o size={megabytes}m tmpfs "$0"'
            script = f'{mount} && cp -r "$0".first/* "$0" && exec unshare --map-user=1 "$@"'
            command = ["unshare", "-r", "--mount", "sh", "-c", script, tables, *command]
        with Service(
            cluster.log, cluster.port, command, lambda _: cluster.is_ready(), **cluster.options
        ) as service:
            service.url = cluster.url
            service.disk = Path(f"/proc/{service.process.pid}/root{tables}")
            cluster.add_role()
            yield service
            service.process.send_signal(signal.SIGQUIT)  # so that it frees its shared memory
            service.process.wait(120)
