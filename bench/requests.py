"""Times importing a sheet of requests against validating it, and refusing one that is too large.

Run it as `python -m bench.requests`. It exits 1 if a target is missed.
"""

import io
import json
import statistics
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from control.app.cli.status import UsageError
from control.app.main import app

ROWS, ROUNDS, MOST_RATIO = 10_000, 3, 10


def timed(folder: Path, *words: object) -> tuple[float, str]:
    """In this process, so that starting Python does not flatter the ratio."""
    printed, start = io.StringIO(), time.perf_counter()
    with redirect_stdout(printed), redirect_stderr(io.StringIO()), suppress(UsageError):
        app([*map(str, words), "--data-dir", str(folder / "data"), "--json"], standalone_mode=False)
    return time.perf_counter() - start, printed.getvalue()


def main() -> int:
    kinds, regimes = ("erase", "access", "restrict"), ("gdpr", "uk", "ccpa")
    rows = [
        f"user-{n},{kinds[n % 3]},{regimes[n // 3 % 3]},2026-{n % 12 + 1:02}-{n % 28 + 1:02},R-{n}"
        for n in range(ROWS)
    ]
    times: dict[bool, list[float]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as scratch:
        folder, sheet = Path(scratch), Path(scratch, "requests.csv")
        sheet.write_text("\n".join(["subject,type,regime,received,reference", *rows]))
        for tenant in (f"t{number}" for number in range(ROUNDS)):
            timed(folder, "tenants", "create", tenant)
            for dry_run in (True, False):
                flags = ["--tenant", tenant, *["--dry-run"] * dry_run]
                seconds, printed = timed(folder, "requests", "import", sheet, *flags)
                assert sum(item["created"] for item in json.loads(printed)["items"]) == ROWS
                times[dry_run].append(seconds)
        with sheet.open("ab") as file:
            file.truncate(5_000_000_000)
        refusing, printed = timed(folder, "requests", "import", sheet, "--tenant", "t0")
        assert not printed
    validating, importing = (statistics.median(times[each]) for each in (True, False))
    ratio = importing / validating
    print(f"{ROWS:,} requests: validated in {validating:.2f} s, imported in {importing:.2f} s")
    print(f"Ratio: {ratio:.1f} (target {MOST_RATIO})")
    print(f"A file of 5 GB is refused in {refusing / validating:.2f} of the validation's time")
    return int(ratio > MOST_RATIO or refusing > validating)


if __name__ == "__main__":
    sys.exit(main())
