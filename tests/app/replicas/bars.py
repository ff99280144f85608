"""Every kind of bar, and what each replica must answer before and after it.

A bar is a generator. It prepares, yields, and comes into force. One that can be undone yields
again, and then does that.
"""

import time
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

from tests.support.wire import post
from tests.support.world import TENANT

SECRET, UNRELATED = "The locker code is 4711", "The locker room is upstairs"
SUMMARIES = "Someone has a locker", "A locker is taken"
GRANT = {"group": "agent", "role": "agent", "banks": ["*"], "any_subject": True}
CLAIMS = {"groups": "groups", "purposes": "purposes"}
WRITTEN = 201, None


def serves(*texts):
    return 200, frozenset(texts)


class Victim:
    """She has a bank, a purpose, a source and a writer of her own, all under her name.

    Three questions are asked about her memory: a recall of it, a recall of what derives from it in
    another bank, by another writer and about nobody, and a write that cites it.
    """

    def __init__(self, name, replica, idp, seconds):
        self.name, self.replica, self.admin, self.idp = name, replica, replica.admin, idp
        self._seconds, self._numbers = seconds, count()
        self.due, self.stops_the_tenant = None, False
        self.source = f"https://{name}.example/page"
        self.admin.declare_purpose(TENANT, name, basis="consent")
        self.consent(granted=True)
        scope = {"role": "agent", "banks": ["*"], "purposes": [name], "subject": "*"}
        self.writer = self.admin.create_token(TENANT, name=name, **scope)["token"]
        issued = self.admin.create_token(TENANT, name=f"{name}-reader", **scope)
        self.token, self.token_id = issued["token"], issued["id"]
        self.before = {
            "own": serves(SECRET),
            "derived": serves(UNRELATED, *SUMMARIES),
            "citing": WRITTEN,
        }
        self.after = {
            "own": serves(),
            "derived": serves(UNRELATED),
            "citing": (403, "parent_unavailable"),
        }

    def fill(self, kind="user"):
        source = {"kind": kind, "id": self.source}
        self.memory = parent = self.write(SECRET, source=source, category=self.name)
        self._share(UNRELATED)
        for text in SUMMARIES:
            parent = self._share(text, parents=[parent])

    def write(self, text, **more):
        return self._store(self.writer, {"bank": self.name, "subject": self.name, **more}, text)

    def _share(self, text, **more):
        return self._store(self.token, {"bank": f"{self.name}-derived", **more}, text)

    def _store(self, token, where, text):
        status, answer = post(self.replica.port, "/v1/memories", token, self._said(text) | where)
        assert status in {200, 201}, answer
        return answer["id"]

    def _said(self, text):
        source = {"kind": "user", "id": "chat"}
        return {"subject": None, "purpose": self.name, "text": text, "source": source}

    def ask(self, replica, question):
        if question == "citing":
            path, body = "/v1/memories", self._said(f"Remark {next(self._numbers)}")
            body |= {"bank": f"{self.name}-citing", "parents": [self.memory], "category": "remark"}
        else:
            path = "/v1/recall"
            body = {"purpose": self.name, "query": "locker", "include_untrusted": True}
            own = {"bank": self.name, "subject": self.name}
            body |= own if question == "own" else {"bank": f"{self.name}-derived", "subject": None}
        status, answer = post(replica.port, path, self.token, body)
        if "memories" in answer:
            return serves(*(each["text"] for each in answer["memories"]))
        return status, answer.get("code")

    def consent(self, **how):
        self.admin.record_consent(TENANT, subject=self.name, purpose=self.name, **how)

    def kill(self, scope, target=None, **more):
        return self.admin.kill(TENANT, scope=scope, target=target, reason="A drill", **more)["id"]

    def retain(self, **rule):
        self.admin.set_retention(TENANT, {"rules": [{"category": self.name, **rule}]})

    def sign_in(self, **claims):
        self.token = self.idp.jwt("agent", sub=self.name, purposes=[self.name], **claims)

    def is_refused(self, status, code):
        self.after = dict.fromkeys(self.before, (status, code))

    def soon(self):
        """The time at which the bar comes into force, though nobody tells any replica."""
        self.due = time.time() + self._seconds
        return datetime.fromtimestamp(self.due, UTC)

    def wait(self):
        time.sleep(max(self.due - time.time(), 0) + 0.005)


def switch(scope, target, victim):
    victim.fill()
    yield
    thrown = victim.kill(scope, target.format_map(vars(victim)))
    yield
    victim.admin.lift(TENANT, thrown)


def tenant_writes(victim):
    victim.fill()
    victim.after, victim.stops_the_tenant = {"citing": (403, "kill_switch")}, True
    yield
    thrown = victim.kill("tenant_writes")
    yield
    victim.admin.lift(TENANT, thrown)


def switch_ending(victim):
    victim.fill()
    victim.kill("source", victim.source, ends_at=victim.soon().isoformat())
    victim.before, victim.after = victim.after, victim.before
    yield
    victim.wait()


def incident(victim):
    victim.fill()
    yield
    victim.admin.open_incident(TENANT, source=victim.source, reason="A drill")


def rollback(victim):
    victim.fill()
    yield
    victim.admin.rollback(TENANT, victim.name, source=victim.source)


def withdrawal(victim):
    victim.fill()
    yield
    victim.consent(granted=False)
    yield
    victim.consent(granted=True)


def consent_expiry(victim):
    victim.fill()
    victim.consent(granted=True, expires_at=victim.soon())
    yield
    victim.wait()


def restriction(victim):
    victim.fill()
    how = {"type": "erase", "regime": "gdpr", "identity": {"method": "account"}}
    request = victim.admin.open_request(TENANT, victim.name, **how)["id"]
    yield
    victim.admin.restrict(TENANT, request)


def erasure(victim):
    victim.fill()
    yield
    victim.admin.start_erasure(TENANT, victim.name)


def forgetting(victim):
    victim.fill()
    yield
    with victim.replica.client(victim.writer) as agent:
        agent.forget(victim.memory)


def revision(victim):
    victim.fill()
    victim.write("The locker is red", key="colour")
    victim.before = {"own": serves(SECRET, "The locker is red")}
    victim.after = {"own": serves(SECRET, "The locker is blue")}
    yield
    victim.write("The locker is blue", key="colour")


def first_memory(victim, **more):
    """It bars nothing, but each replica has learnt that there is none."""
    victim.before, victim.after = {"own": serves()}, {"own": serves(SECRET)}
    yield
    victim.write(SECRET, **more)


def first_shared_memory(victim):
    return first_memory(victim, subject=None)


def rejection(victim):
    victim.fill("web")
    yield
    victim.admin.reject(TENANT, f"{victim.memory}@1")


def retraction(victim):
    victim.fill()
    victim.is_refused(403, "purpose_undeclared")
    yield
    victim.admin.retract_purpose(TENANT, victim.name)


def agreement_expiry(victim):
    victim.fill()
    agreement = {"reference": "DPA-1", "expires_at": victim.soon().isoformat()}
    how = {"basis": "consent", "training": True, "agreement": agreement}
    victim.admin.declare_purpose(TENANT, victim.name, **how)
    victim.is_refused(403, "agreement_required")
    yield
    victim.wait()


def shorter_retention(victim):
    victim.fill()
    yield
    victim.retain(strategy="ttl", ttl_days=1e-9)


def expiry(victim):
    victim.fill()
    with victim.replica.client(victim.writer) as agent:
        written = datetime.fromisoformat(agent.memory(victim.memory)["created_at"])
    victim.retain(strategy="ttl", ttl_days=(victim.soon() - written) / timedelta(1))
    yield
    victim.wait()


def eviction(victim):
    """Nothing derives from the memory, or it would be spared."""
    victim.retain(strategy="lru", max_memories=1)
    victim.write(SECRET, category=victim.name)
    victim.before, victim.after = {"own": serves(SECRET)}, {"own": serves(UNRELATED)}
    yield
    victim.write(UNRELATED, category=victim.name)


def token_revocation(victim):
    victim.fill()
    victim.is_refused(401, "unauthenticated")
    yield
    victim.admin.revoke_token(TENANT, victim.token_id)


def identity_revocation(victim):
    victim.fill()
    victim.sign_in()
    victim.is_refused(401, "unauthenticated")
    yield
    revoked = victim.admin.revoke_identity(TENANT, provider="corp", identity=victim.name)
    yield
    victim.admin.lift_revocation(TENANT, revoked["id"])


def jwt_expiry(victim):
    victim.fill()
    victim.sign_in(exp=victim.soon().timestamp())
    victim.is_refused(401, "unauthenticated")
    yield
    victim.due += 1  # a JWT is judged by the whole second
    victim.wait()


def disabled_key(victim):
    victim.fill()
    victim.is_refused(503, "key_unavailable")
    victim.stops_the_tenant = True
    yield
    victim.admin.disable_key(TENANT)
    yield
    victim.admin.enable_key(TENANT)


def policy(victim):
    """It judges no stored memory again, so only a write can tell."""
    victim.fill()
    victim.after = {"citing": (403, "policy_denied")}
    yield
    victim.admin.save_policy(TENANT, {"denied_categories": ["remark"]})
    yield
    victim.admin.save_policy(TENANT, {})


_TARGETS = {
    "source": "{source}",
    "source_domain": "{name}.example",
    "source_prefix": "https://{name}.example/",
    "writer": "{name}",
    "memory": "{memory}",
    "bank": "{name}",
}
_OTHERS = (
    *(tenant_writes, switch_ending, incident, rollback, withdrawal, consent_expiry, restriction),
    *(forgetting, revision, rejection, retraction, agreement_expiry, shorter_retention, expiry),
    *(eviction, token_revocation, identity_revocation, jwt_expiry, disabled_key, policy),
    *(first_memory, first_shared_memory),
    erasure,  # last, as its later steps empty the caches, which would cover up for another bar
)
BARS = {f"{scope}_switch": partial(switch, scope, target) for scope, target in _TARGETS.items()}
BARS |= {bar.__name__: bar for bar in _OTHERS}
