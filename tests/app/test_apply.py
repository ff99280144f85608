import json

import pytest

from tests.support.world import PURPOSE, TENANT, refused

FILE = """\
tenant: acme
purposes:
  support: {basis: contract}
  Research:
    basis: consent
    training: true
    agreement: {reference: DPA-7, expires_at: 2099-01-31}
retention:
  rules:
    - {tier: user, strategy: ttl, ttl_days: 30}
gate:
  mode: observe
  pii:
    patterns: [{type: STAFF_ID, pattern: 'E-\\d+'}]
"""


def test_apply_shows_the_difference_first_and_then_changes_only_that(
    run, embedded, tmp_path, days_pass
):
    embedded.admin.declare_purpose(TENANT, "sales", basis="contract")
    embedded.write("Ask E-12345")
    days_pass(40)
    (tmp_path / "acme.yaml").write_text(FILE)
    status, shown, _ = run("apply -f acme.yaml --dry-run")
    assert status == 0
    assert [line.split(":")[0] for line in shown.splitlines()] == [
        "- purposes.sales",
        "+ purposes.Research",
        "+ retention.rules",
        "- gate.mode",
        "+ gate.mode",
        "+ gate.pii.patterns",
        "1 stored revision(s) would end at once, for good.",
        "5 change(s) planned.",
    ]
    assert run("apply -f acme.yaml")[0] == 2
    assert "STAFF_ID" in run("policy replay -f acme.yaml")[1]
    assert embedded.texts("ask") == {"Ask E-12345"}

    assert run("apply -f acme.yaml --yes")[0] == 0
    assert (embedded.texts("ask"), embedded.write("E-1")["text"]) == (set(), "<STAFF_ID>")
    assert {each["name"] for each in embedded.admin.purposes(TENANT)["items"]} == {
        PURPOSE,
        "Research",
    }
    events = len(embedded.events())
    assert run("apply -f acme.yaml")[:2] == (0, "No changes.\n")
    assert len(embedded.events()) == events
    assert "1 ttl" in run("retention sweep --tenant acme")[1]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + FILE.replace("\n", "  \r\n\r\n"),
        FILE.replace("basis: contract", "Basis: CONTRACT").replace("gate:", "Gate :"),
        "---\n# Our rules\n" + FILE.replace("true", "Yes").replace("tier: user", "Tier: User"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_plan(run, embedded, tmp_path, saved):
    plans = []
    for text in (FILE, saved):
        (tmp_path / "f.yaml").write_bytes(text.encode())
        plans.append(json.loads(run("apply -f f.yaml --dry-run --json")[1]))
    assert plans[0] == plans[1]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must hold one or more"),
        (FILE + "purpose: {}", "no other key"),
        (FILE + "gate: {}", "duplicate key"),
        (FILE.replace("  mode", "\tmode"), "line 12"),
        (FILE.replace("E-", "(E-"), "gate.pii.patterns.0.pattern: is not valid RE2"),
        (FILE.replace("2099-01-31", "01/02/2099"), "expires_at"),
        (FILE.replace("2099-01-31", "2099-31-01"), "month"),
        (FILE.replace("ttl_days", "ttl"), "retention.rules.0.ttl: unknown key"),
        (FILE.replace("acme", "other"), "--tenant names another"),
        (BOMB, "aliases included"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_faulty_file_names_its_cause_and_changes_nothing(run, embedded, tmp_path, text, cause):
    (tmp_path / "f.yaml").write_text(text)
    before = embedded.events()
    status, _, errors = run("apply -f f.yaml --tenant acme --yes")
    assert (status, embedded.events()) == (2, before)
    assert cause in errors


def test_a_plan_is_refused_once_the_settings_have_changed(world):
    wanted = {"purposes": {PURPOSE: {"basis": "consent"}}}
    plan = world.admin.apply(TENANT, wanted, dry_run=True)["plan"]
    world.admin.declare_purpose(TENANT, "sales", basis="contract")
    with refused(409, "plan_changed"):
        world.admin.apply(TENANT, wanted, plan=plan)
    assert world.write()["status"] == 201
