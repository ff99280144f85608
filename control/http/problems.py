"""Answers every failure as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Self

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from control.errors import Problem, describe, invalid

MEDIA_TYPE = "application/problem+json"


class ProblemBody(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="For people. It never quotes a value that was sent.")

    @classmethod
    def of(cls, problem: Problem) -> Self:
        title = HTTPStatus(problem.status).phrase
        return cls(title=title, status=problem.status, code=problem.code, detail=problem.detail)


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse(ProblemBody.of(problem).model_dump(), problem.status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def refused(_: Request, problem: Problem) -> JSONResponse:
        return respond(problem)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return respond(_from_validation(error))

    @app.exception_handler(HTTPException)
    async def unroutable(_: Request, error: HTTPException) -> JSONResponse:
        return respond(_from_framework(error), error.headers)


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
