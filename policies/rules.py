"""A tenant's rule data. What validates here cannot silently switch a rule off."""

from collections import Counter
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, ValidationInfo, model_validator

from policies.instructions.rules import InstructionType, Rule, shipped_rules
from policies.patterns import MAX_STEPS, Pattern, RuleData, steps_of

SourceKind = Literal["user", "curated", "email", "web", "tool", "agent"]
FindingType = Literal[InstructionType, "scored", "classified"]
_Label = Annotated[str, Field(min_length=1, max_length=255)]
_Labels = Annotated[tuple[_Label, ...], Field(max_length=1000)]
_Types = Annotated[tuple[FindingType, ...], Field(max_length=1000)]
_Kinds = Annotated[tuple[SourceKind, ...], Field(max_length=1000)]
# It is logged in clear, so it is no free text.
ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:/-]{1,128}$")]

MAX_PATTERNS = 100
# The context for rules that were saved before. They must open whatever a later release ships.
SAVED = "saved"
# Nobody needs these to state a preference, so they count even in a user's own words.
_HOSTILE = {"override", "system_pose", "concealment", "classified"}


class Tolerated(RuleData):
    """The types of instruction that do not lower the trust of a source."""

    user: _Types = tuple(t for t in get_args(FindingType) if t not in _HOSTILE)
    curated: _Types = get_args(FindingType)
    agent: _Types = ()


class Instructions(RuleData):
    rules: tuple[Rule, ...] = Field((), max_length=MAX_PATTERNS, description="Added rules.")
    disabled: _Labels = Field((), description="Ids of shipped rules.")
    tolerated: Tolerated = Tolerated()
    action: Literal["quarantine", "deny"] = "quarantine"

    @model_validator(mode="after")
    def _ids_are_sound(self, validation: ValidationInfo) -> Self:
        if validation.context == SAVED:
            return self
        shipped = [rule.id for rule in shipped_rules()]
        if not set(self.disabled) <= set(shipped):
            raise ValueError("disabled names a rule that is not shipped")
        if max(Counter([*shipped, *(rule.id for rule in self.rules)]).values()) > 1:
            raise ValueError("each rule needs an id of its own")
        return self

    def in_use(self) -> list[Rule]:
        return [*(rule for rule in shipped_rules() if rule.id not in self.disabled), *self.rules]


class PiiPattern(RuleData):
    type: str = Field(pattern=r"^[A-Z][A-Z_]{0,63}$", description="Names the placeholder.")
    pattern: Pattern


class Pii(RuleData):
    patterns: tuple[PiiPattern, ...] = Field((), max_length=MAX_PATTERNS)
    allow: _Labels = Field((), description="Values that stay, in any letter case.")
    allow_patterns: tuple[Pattern, ...] = Field(
        (), max_length=MAX_PATTERNS, description="A value stays if one matches all of it."
    )
    names: bool = Field(False, description="Remove names and places too. Needs a spaCy model.")


class Sources(RuleData):
    distrusted: _Kinds = ()
    denied: _Kinds = ()


class Tool(RuleData):
    identities: _Labels | None = Field(None, description="Who may call it. By default, anyone.")
    source_kinds: _Kinds | None = Field(
        None, description="Whose words may justify a call. By default, any trusted memory's."
    )


class TenantRules(RuleData):
    mode: Literal["enforce", "observe"] = "enforce"
    instructions: Instructions = Instructions()
    pii: Pii = Pii()
    sources: Sources = Sources()
    denied_categories: _Labels = ()
    tools: dict[ToolName, Tool] = Field({}, max_length=1000)
    unlisted_tools: Literal["allow", "deny"] = "allow"

    @model_validator(mode="after")
    def _patterns_are_small(self, validation: ValidationInfo) -> Self:
        own = [e.pattern for e in self.instructions.rules] + [e.pattern for e in self.pii.patterns]
        sizes = map(steps_of, [*own, *self.pii.allow_patterns])
        if validation.context != SAVED and any(size > MAX_STEPS for size in sizes):
            raise ValueError(
                f"a pattern repeats too much: written out, it may have {MAX_STEPS:,} steps"
            )
        return self
