"""beside_a_server.py SCRIPT COMMAND...: runs the script while the command serves memwarden."""

import runpy
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx

sys.path.append(str(Path(__file__).parents[1] / "mem0"))
import model

script, *command = sys.argv[1:]
threading.Thread(target=model.server(7001).serve_forever, daemon=True).start()
with subprocess.Popen(command) as server:
    try:
        while server.poll() is None:
            with suppress(httpx.TransportError):
                if httpx.get("http://127.0.0.1:8750/readyz", timeout=60).is_success:
                    break
            time.sleep(0.1)
        runpy.run_path(script, run_name="__main__")
    finally:
        server.terminate()
