"""The types of the SDK's answers agree with the OpenAPI document."""

import inspect
import io
import re
import subprocess
import sys
from copy import deepcopy
from typing import get_args

import httpx
import pytest

from memwarden import Client, answers
from memwarden.answers import Downloaded, File, Hold, Page, ProblemBody, Written
from memwarden.base import Paging, Reply, operation, path
from memwarden.operations import Operations
from tests.support.processes import ROOT
from tests.support.world import body, open_world
from tools.sdk_answers import OUTPUT, Types

OPERATIONS = [name for name in dir(Operations) if not name.startswith("_")]
PROGRAM = """
from typing import assert_type
from memwarden import AsyncClient, Client
from memwarden.answers import Erasure, Hold, Page, ProblemBody, Recall

def blocking(client: Client) -> None:
    assert_type(client.holds("acme"), Page[Hold])
    assert_type(next(client.every(client.holds, "acme")), Hold)
    for item in client.remember_many([])["items"]:
        if "code" in item:
            assert_type(item, ProblemBody)
    client.holds("acme")["itmes"]  # type: ignore
    client.recall(query="tea", bank="b", subject=None)  # type: ignore[call-arg]

async def awaiting(client: AsyncClient) -> None:
    assert_type(await client.recall(query="tea", bank="b", subject=None, purpose="p"), Recall)
    assert_type(await client.erase("acme", "alice"), Erasure)
    assert_type(await anext(client.every(client.holds, "acme")), Hold)
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with open_world(tmp_path_factory.mktemp("answers")) as opened:
        yield opened


@pytest.fixture(scope="module")
def document(served):
    return served.local.app.openapi()


def arguments_for(method, *, optional):
    samples = {str: "x", str | None: "x"}
    arguments = {}
    for name, each in inspect.signature(method).parameters.items():
        if each.kind is each.VAR_KEYWORD:
            [keywords] = get_args(each.annotation) or [Paging]
            arguments |= dict.fromkeys(keywords.__required_keys__ - {"source"}, "x")
        elif optional or each.default is each.empty:
            arguments[name] = io.BytesIO() if name == "file" else samples.get(each.annotation, {})
    return arguments


def mistyped(document, kind=Client, names=OPERATIONS):
    """The operations that declare another answer than that of the route they really call."""
    routes, sent, wrong = Types(document).answers, [], set()

    def note(request):
        sent.append(request)
        return httpx.Response(204)

    with kind(transport=httpx.MockTransport(note)) as client:
        for name in names:
            method = getattr(client, name)
            for optional in (False, True):  # an optional argument may choose another route
                arguments = arguments_for(method, optional=optional)
                method(**arguments)
                request = sent.pop()
                called = request.method, request.url.path
                [text] = (
                    t for (m, r), t in routes.items() if (m, re.sub("{.*?}", "x", r)) == called
                )
                answer = eval(text, vars(answers))
                if answer is File and "file" in arguments:
                    answer = Downloaded
                if inspect.signature(method).return_annotation != Reply[answer]:
                    wrong.add(name)
    return wrong


def test_the_generated_types_are_current(document):
    assert OUTPUT.read_text() == Types(document).module(), "run python -m tools.sdk_answers"


def test_a_changed_field_makes_them_stale(document):
    changed = deepcopy(document)
    changed["components"]["schemas"]["Hold"]["properties"]["id"]["type"] = "integer"
    assert OUTPUT.read_text() != Types(changed).module()


def test_every_operation_declares_the_answer_of_its_route(document):
    assert len(OPERATIONS) > 150
    assert mistyped(document) == set()
    for name in OPERATIONS:
        assert inspect.getsource(getattr(Operations, name)).split()[0] == "@operation", name


def test_an_operation_that_declares_another_answer_is_caught(document):
    class Mistaken(Client):
        @operation
        def tokens(self, tenant: str) -> Reply[Page[Hold]]:
            return self._list(path(tenant, "tokens"), {})

    assert mistyped(document, Mistaken, ["holds", "tokens"]) == {"tokens"}


def test_a_list_refuses_a_keyword_that_it_does_not_have(served):
    with pytest.raises(TypeError, match="state"):
        served.local.client().holds("acme", state="open")


def test_an_answer_is_a_plain_dict_with_even_the_keys_that_have_defaults(served):
    written, problem = served.agent.client.remember_many([body(), body(purpose="other")])["items"]
    assert type(written) is dict
    assert written.keys() == Written.__required_keys__
    assert problem.keys() == ProblemBody.__required_keys__


@pytest.mark.slow
def test_a_type_checker_knows_the_answers_of_both_clients():
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "-c", PROGRAM]
    command.append("--cache-dir=/dev/null")
    checked = subprocess.run(command, cwd=ROOT / "client", capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
