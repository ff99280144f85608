"""Install programs from conda-forge into a folder: `python -m tools.conda PREFIX NAME...`."""

import asyncio
import os
import sys
from pathlib import Path

import rattler

VERSIONS = {
    "opa": "==1.17.0",
    "regal": "==0.39.0",
    "postgresql": "18.*",
    "pgvector": "0.8.*",
    "opensearch": "3.*",
    "seaweedfs": "*",
    "minio-server": "2025.*",
    "valkey-server": "9.*",
    "vault": "*",
    "kubernetes-helm": "4.*",
    "docker-compose": "5.*",
    "spacy-model-en_core_web_sm": "3.8.*",
}


async def install(prefix: Path, names: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [f"{name} {VERSIONS[name]}" for name in names],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve(), sys.argv[2:]))
    os._exit(0)  # skips the interpreter's shutdown, which py-rattler's native threads outlive
