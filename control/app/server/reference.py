"""The OpenAPI document, and a page for it that loads nothing from elsewhere."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from control.access.http.problems import MEDIA_TYPE

DESCRIPTION = (
    "Governs what agents write and recall, undoes poisoned memory, and erases a person with signed "
    "proof. Send a token as `Authorization: Bearer`. Every error is an RFC 9457 problem with a "
    "stable `code`."
)
_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemBody"}}}


def install(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = cache(lambda: _complete(generate()))  # type: ignore[method-assign]
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.get("/docs", include_in_schema=False)(_page)


async def _page() -> HTMLResponse:
    """Not a closure: FastAPI caches each endpoint, and with it would keep a closed app alive."""
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="memwarden",
        swagger_js_url="/docs/assets/swagger-ui-bundle.js",
        swagger_css_url="/docs/assets/swagger-ui.css",
        swagger_favicon_url="/docs/assets/favicon-32x32.png",
        swagger_ui_parameters={"validatorUrl": None},
    )


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    """Describe errors as they are really sent, and say which roles may call each route."""
    for name in ("HTTPValidationError", "ValidationError"):
        del document["components"]["schemas"][name]
    for operations in document["paths"].values():
        for operation in operations.values():
            responses = operation["responses"]
            responses.pop("422", None)
            for requirement in operation.get("security", []):
                operation["description"] += f"\n\nRoles: {', '.join(requirement['token'])}."
                responses["4XX"] = {"description": "Refused or invalid.", "content": _PROBLEM}
            responses["5XX"] = {"description": "The service failed.", "content": _PROBLEM}
    return document
