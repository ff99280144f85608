from starlette.responses import Response

from control.app.console.routing import Pages
from control.app.console.visit import Visit, attachment
from control.base.errors import not_found

pages = Pages()
_DONE = {"rotate": "rotated", "disable": "disabled", "enable": "enabled", "destroy": "destroyed"}


@pages.get("/keys")
async def show_key(v: Visit) -> Response:
    return v.page("keys.html", key=await v.call("get_key"))


@pages.get("/keys/public.pem")
async def download_public_key(v: Visit) -> Response:
    pem = (await v.api.send("signing_key", None, {})).content
    return attachment("public.pem", pem, "text/plain")


@pages.post("/keys/{step}", again=show_key)
async def change_key(v: Visit) -> Response:
    if (step := v.ids["step"]) not in _DONE:
        raise not_found("page")
    if step != "enable" and not v.confirmed:
        banks = await v.call("list_banks", limit=20)
        return v.confirm("key.html", {"step": step}, key=await v.call("get_key"), banks=banks)
    body = {"confirm": v.form.get("confirm")} if step == "destroy" else None
    key = await v.call(f"{step}_key", body)
    return v.done("/keys", key["detail"] if step == "destroy" else f"The key is {_DONE[step]}.")
