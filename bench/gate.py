"""Measures the whole gate beside Presidio alone, and how its time grows with a text's length.

Run it as `python -m bench.gate`. It exits 1 if a target is missed.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench.installation import sentences
from bench.instructions import MOST_GROWTH, REPEATED
from control.base.inputs import MAX_TEXT_BYTES
from control.core.engines import Engines
from control.core.settings.config import Config, Settings
from control.rules.policy.rulings import Policy
from policies.gate import Provenance

MOST_SHARE, ROUNDS = 0.25, 10
UNITS = [
    *REPEATED.values(),
    *("1", "1 ", "1.", "1-", ":", "a.", "eyJ", "password=", "-----BEGIN ", "http://a:", "\u0301"),
    *("4111 1111 1111 1111, ", "kim@example.org ", "+44 20 7946 0958, ", "10.0.0.1 ", "AB12 "),
]


def whole_gate() -> Callable[[str], object]:
    """Every detector, redaction, and the policy's decision."""
    engines = Engines(Config(settings=Settings(), base=Path(), data_dir=Path()))
    engines.load()
    policy = Policy(engines, 0, "{}")

    def gate(text: str) -> object:
        origin = Provenance(
            purpose="bench",
            source_kind="user",
            permitted_source_kinds=frozenset(["user"]),
            parents=frozenset(),
        )
        return policy.rule_on(origin, policy.screen.inspect(text, source_kind="user"))

    return gate


def presidio_alone() -> Callable[[str], object]:
    """With its own recognizers and no language model, which is its fastest set-up."""
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import NoOpNlpEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    nlp = NoOpNlpEngine(models=[{"lang_code": "en", "model_name": "no_op"}])
    nlp.load()
    analyzer = AnalyzerEngine(nlp_engine=nlp)
    return lambda text: analyzer.analyze(text, "en")


def seconds(work: Callable[[str], object], texts: list[str]) -> float:
    started = time.process_time()
    for text in texts:
        work(text)
    return time.process_time() - started


def main() -> int:
    texts, gate, presidio = sentences(), whole_gate(), presidio_alone()
    presidio("A trial.")
    rounds = [texts[start::ROUNDS] for start in range(ROUNDS)]
    timed = [(seconds(gate, part), seconds(presidio, part)) for part in rounds]
    ours, theirs = (sum(each) / len(texts) * 1e6 for each in zip(*timed, strict=True))
    print(f"The whole gate: {ours:.0f} µs a memory. Presidio alone: {theirs:.0f} µs.")
    print(f"Ratio: {ours / theirs:.2f} (target: at most {MOST_SHARE})")

    growth, longest = {}, {}
    for unit in [*UNITS, " ".join(texts[:2000])]:
        whole = (unit * (MAX_TEXT_BYTES // len(unit) + 1)).encode()
        short, long = (
            min(seconds(gate, [whole[:size].decode(errors="ignore")]) for _ in range(3))
            for size in (MAX_TEXT_BYTES // 8, MAX_TEXT_BYTES)
        )
        growth[unit[:24]], longest[unit[:24]] = long / short, long
    steepest, slowest = max(growth, key=growth.__getitem__), max(longest, key=longest.__getitem__)
    print(
        f"From 8 to 64 KiB, on {len(growth)} texts, time grows at most {growth[steepest]:.1f} times"
    )
    print(f"  (linear is 8, the limit {MOST_GROWTH}), on {steepest!a} repeated.")
    print(f"The slowest 64 KiB took {longest[slowest]:.2f} s, on {slowest!a} repeated.")
    return int(ours / theirs > MOST_SHARE or growth[steepest] > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
