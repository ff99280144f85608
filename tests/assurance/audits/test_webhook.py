"""Alerts reach the webhook, signed, however often it fails."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from control.access.webhooks import sending
from control.access.webhooks.models import deliveries
from control.base.errors import SetupError
from control.core.settings.config import load_config
from tests.support.audits import audit, passes
from tests.support.processes import free_port
from tests.support.stores import notes_of
from tests.support.world import open_world, write_config


def send_as_if_due(world):
    with world.warden.data.write() as connection:
        connection.execute(update(deliveries).values(due_at=datetime.now(UTC)))
    sending.send_due(world.warden)


def test_findings_runs_and_security_alerts_are_sent_but_advice_is_not(tmp_path, table, receiver):
    alerts = {**receiver.settings(), "quarantined": 1}
    with open_world(tmp_path, {"notes": table.config()}, alerts=alerts) as world:
        world.erase("alice")
        table.add(notes_of("alice", start=50))
        found = audit(world)
        assert found.advice
        assert receiver.types() == ["finding.opened", "audit.finished"]
        opened, finished = receiver.accepted
        assert (opened["tenant"], opened["data"]["id"]) == ("acme", found["data_came_back"]["id"])
        assert finished["data"] == found.run
        world.write(subject="bob", kind="web")
        audit(world)
        assert receiver.types()[2:] == ["alert.raised", "finding.resolved", "audit.finished"]
        assert world.count("webhook_deliveries") == 0
    assert not any(b"alice" in body or b"bob" in body for _, _, body in receiver.requests)


def test_a_refused_alert_is_sent_again_ever_later_under_one_id(tmp_path, receiver, databases):
    receiver.answers = [500, 307, 429]
    with open_world(tmp_path, alerts=receiver.settings(retry_seconds=60), **databases()) as world:
        audit(world, "keys")
        for minutes in (1, 4, 16):
            sent = len(receiver.requests)
            sending.send_due(world.warden)
            assert (len(receiver.requests), receiver.accepted) == (sent, [])
            with world.warden.data.read() as connection:
                pause = connection.scalar(select(deliveries.c.due_at)) - datetime.now(UTC)
            assert round(pause / timedelta(minutes=1)) == minutes
            send_as_if_due(world)
        assert receiver.types() == ["audit.finished"]
        assert world.events()[-1]["facts"]["attempts"] == 4
    assert len({(path, h["webhook-id"], body) for path, h, body in receiver.requests}) == 1


def test_a_webhook_that_stays_down_is_a_finding_and_is_given_up_on(
    tmp_path, receiver, days_pass, monkeypatch
):
    monkeypatch.setattr(sending, "MAX_ATTEMPTS", 2)
    down = receiver.settings(url=f"http://127.0.0.1:{free_port()}/a-secret-path", retry_seconds=600)
    with open_world(tmp_path, alerts=down) as world:
        assert passes(world, "webhook")
        days_pass(1)
        found = audit(world, "webhook")["alerts_undelivered"]
        assert found["detail"].endswith("did not answer (ConnectError).")
        days_pass(-1)
        send_as_if_due(world)
        assert world.events()[-1]["action"] == "webhook.abandoned"
    with open_world(tmp_path, alerts=receiver.settings()) as world:
        send_as_if_due(world)
        assert receiver.types() == ["finding.opened", "audit.finished"]
        assert passes(world, "webhook")


@pytest.mark.parametrize("secret", ["", "c2hvcnQ=", "correct horse battery staple, and then more"])
def test_a_secret_that_would_sign_badly_is_refused(tmp_path, secret):
    webhook = {"url": "http://127.0.0.1/hook", "secret": secret}
    with pytest.raises(SetupError, match="secret: must be 24 or more"):
        load_config(write_config(tmp_path, alerts={"webhook": webhook}))
