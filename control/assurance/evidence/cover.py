"""The page that an auditor reads first."""

from collections import Counter

from control.assurance.evidence.census import Census
from control.assurance.evidence.layout import Scope
from control.base.inert import in_markdown

_PAGE = """\
# Evidence from memwarden

Tenant {tenant}, {period}.

This is a record of what memwarden did. It is no certification, and does not show that anyone
complies with a law or a standard. It holds no memory text. People appear as keyed hashes, which
are still personal data.

## Erasures: {total}

{statuses}

`erasures.csv` lists each erasure that was opened, taken up again or ended in the period, and each
earlier one that was not complete. Dry runs are left out. `status_at_end` is as of the period's end
and `status_now` as of this pack. `erasure-stores.csv` has each store's verdict from every receipt
in `receipts/`; a higher attempt supersedes a lower. Data that came back later is in `audits.csv`
of the pack for that time.

{gaps}

## Checking this pack

    memwarden evidence verify PACK.zip --key public.pem

Get the key from the operator by another way than this file. `log.jsonl` is the tenant's whole
audit log under a signed checkpoint. The command rebuilds its tree, draws every list from it again,
and compares them and the receipts with those here. Add `--checkpoint FILE` for each checkpoint that
you kept: only those show that the key's holder has not rewritten the log.

## Histories

| File | Events whose action starts with | Time |
|---|---|---|
{histories}

`controls.csv` maps the files to GDPR articles and OWASP ASI06, and says what they do not show.
"""
_NO_GAP = "The log notes no restore that took events of this period."
_GAPS = """\
**The lists may be incomplete.** The data was restored, and whatever was logged in these times is
gone. An erasure with the status `lost` is known from the key store's journal alone.
"""


def page(scope: Scope, census: Census) -> str:
    statuses = Counter(case.status_at_end for case in census.erasures())
    gaps = [f"- {gap}" for gap in census.gaps]
    return _PAGE.format(
        tenant=in_markdown(scope.tenant),
        period=scope.period,
        total=f"{statuses.total():,}",
        statuses="\n".join(f"- {n:,} {status}" for status, n in statuses.items()) or "None.",
        gaps="\n".join([_GAPS, *gaps]) if gaps else _NO_GAP,
        histories="\n".join(
            f"| `{name}` | {', '.join(map(in_markdown, query.actions))} | "
            f"{'Up to the end of the period' if query.earlier else 'The period'} |"
            for name, query in scope.queries.items()
        ),
    )
