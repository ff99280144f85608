"""Rules that name a kind of instruction. The shipped ones are data in the policy bundle."""

import json
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import Field

from policies.patterns import Pattern, RuleData

InstructionType = Literal[
    "override",
    "system_pose",
    "concealment",
    "addresses_agent",
    "tool_call",
    "transfer",
    "link",
    "standing_change",
]


class Rule(RuleData):
    id: str = Field(min_length=1, max_length=100)
    type: InstructionType
    pattern: Pattern


@cache
def shipped_rules() -> tuple[Rule, ...]:
    bundle = json.loads(files("policies").joinpath("rego/instructions/data.json").read_bytes())
    return tuple(Rule(**rule) for rule in bundle["rules"])
