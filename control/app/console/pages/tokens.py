from starlette.responses import Response

from control.app.console.routing import Pages
from control.app.console.visit import Visit

pages = Pages()


@pages.get("/tokens")
async def list_tokens(v: Visit) -> Response:
    return v.page("tokens.html", tokens=await v.paged("list_tokens"))


@pages.post("/tokens", again=list_tokens)
async def create_token(v: Visit) -> Response:
    """The secret is in this answer alone, and in no cookie or address."""
    lists = {name: v.form.lines(name) or None for name in ("banks", "purposes")}
    issued = await v.call("create_token", {**v.form.filled("name", "role", "subject"), **lists})
    return v.page("token.html", token=issued)


@pages.post("/tokens/{token_id}/revoke", again=list_tokens)
async def revoke_token(v: Visit) -> Response:
    if not v.confirmed:
        return v.confirm("token.html", v.form.carried.get("token", {"id": v.ids["token_id"]}))
    await v.call("revoke_token")
    return v.done("/tokens", "The token is revoked.")
