"""Takes requests through their steps."""

from memwarden import Client

from .world import TENANT


def alias(text, **more):
    kind, _, value = text.partition(":")
    return {"type": kind, "value": value, **more}


class Desk:
    def __init__(self, world):
        self.world, self.api = world, world.admin

    def officer(self, name, role="privacy"):
        token = self.api.create_token(TENANT, name=name, role=role)["token"]
        return Client(token=token, transport=self.world.local)

    def two_people(self, role="privacy", **settings):
        """Turns two-person approval on, for them and the installation's admin."""
        first, second = self.officer("first", role), self.officer("second", role)
        self.settle(two_person=True, **settings)
        return first, second

    def settle(self, **settings):
        self.api.set_request_settings(TENANT, settings)

    def open(self, kind="erase", subject="alice", *aliases, regime="gdpr", verified=True, **more):
        more["identity"] = {"method": "account"} if verified else None
        more["aliases"] = [alias(each) if isinstance(each, str) else each for each in aliases]
        return self.api.open_request(TENANT, subject, type=kind, regime=regime, **more)["id"]

    def get(self, request):
        return self.api.request(TENANT, request)

    def preview(self, request):
        return self.api.preview_request(TENANT, request)["preview"]

    def approve(self, request, preview=None, by=None):
        preview = preview or self.preview(request)
        (by or self.api).approve_request(TENANT, request, preview=preview["id"])
        self.world.local.run_jobs()
        return self.get(request)

    def carry_out(self, *args, **more):
        return self.approve(self.open(*args, **more))["id"]

    def mentions(self, request):
        return {each["text"]: each for each in self.api.every(self.api.mentions, TENANT, request)}

    def decide(self, request, text, action, by=None, **more):
        ids = [self.mentions(request)[text]["id"]]
        answer = (by or self.api).decide_mentions(TENANT, request, ids, action=action, **more)
        return answer["items"][0]

    def close(self, request, **more):
        return self.api.close_request(TENANT, request, **more)["closing"]

    def letter(self, request):
        return " ".join(self.api.request_letter(TENANT, request)["content"].decode().split())
