"""Answers every failure as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Self

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from control.access.alerts import hooks as alerts
from control.access.http import denied
from control.base.errors import Problem, describe, invalid

MEDIA_TYPE = "application/problem+json"


class ProblemBody(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="For people. It never quotes a value that was sent.")
    retry_after: int | None = Field(
        None, exclude_if=lambda seconds: seconds is None, description="As the header, in seconds."
    )

    @classmethod
    def of(cls, problem: Problem) -> Self:
        title = HTTPStatus(problem.status).phrase
        return cls(
            title=title,
            status=problem.status,
            code=problem.code,
            detail=problem.detail,
            retry_after=problem.retry_after,
        )


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> JSONResponse:
    if problem.retry_after is not None:
        headers = {**(headers or {}), "Retry-After": str(problem.retry_after)}
    return JSONResponse(ProblemBody.of(problem).model_dump(), problem.status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def refused(request: Request, problem: Problem) -> JSONResponse:
        await denied.note(request, problem)
        await _count(request, problem)
        return respond(problem, {"WWW-Authenticate": "Bearer"} if problem.status == 401 else None)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return respond(_from_validation(error))

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> JSONResponse:
        problem = _from_framework(error)
        await _count(request, problem)
        return respond(problem, error.headers)


async def _count(request: Request, problem: Problem) -> None:
    who = getattr(request.state, "principal", None)  # a public path has none
    if who and alerts.is_one_miss_too_many(who, problem):
        await run_in_threadpool(alerts.raise_for_misses, request.app.state.warden, who)


def _from_validation(error: RequestValidationError) -> Problem:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        cause = f"{first['ctx']['error']} (character {first['loc'][-1]})"
        return Problem(400, "malformed_json", f"The body is not valid JSON: {cause}.")
    if isinstance(error.body, bytes):
        return Problem(415, "not_json", "Send the body with Content-Type: application/json.")
    return invalid(describe({**e, "loc": e["loc"][1:] or e["loc"]} for e in error.errors()))


def _from_framework(error: HTTPException) -> Problem:
    if error.status_code == 400:
        cause = "it is not UTF-8, is nested too deeply or holds too long a number"
        return Problem(400, "malformed_json", f"The body is not valid JSON: {cause}.")
    status = HTTPStatus(error.status_code)
    return Problem(status.value, status.name.lower(), f"{status.description}.")
