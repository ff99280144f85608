"""Reads the data in a pickle without unpickling it: nothing is imported, built or called.

A class becomes its name, and an object a `Made`. An opcode that is not known here is an error.
"""

import io
import pickletools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy

from stores.contract import StoreError

FLOAT = numpy.dtype([("opcode", "u1"), ("value", ">f8")])
_FLOATS = re.compile(b"(?:G.{8})++", re.DOTALL)  # a vector, read in one step
_OPCODES = {ord(each.code): each for each in pickletools.opcodes}
_LITERAL = re.compile(r"BININT[12]?|LONG[14]|(SHORT_)?BIN(UNICODE|BYTES)8?|BYTEARRAY8")
_LITERALS = {each.name for each in pickletools.opcodes if _LITERAL.fullmatch(each.name)}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_DICT": dict, "EMPTY_LIST": list, "EMPTY_SET": list}
_LONGEST_ID = 256
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass(eq=False)
class Made:
    by: Any  # the name of a class or a function
    arguments: Any
    state: Any = None


def read(content: bytes) -> Any:
    try:
        return _read(content)
    except (LookupError, ValueError, TypeError, AttributeError):
        raise StoreError("a stored value is in a format that is not known") from None


def literals(file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Each string and integer of any pickle, after the key that it has in a dict, if any.
    Raises ValueError if the pickle is damaged."""
    memo, count = dict[Any, str](), 0
    name, top, is_listing = "", None, False
    for opcode, argument, _ in pickletools.genops(file):
        if opcode.name == "MEMOIZE" or opcode.name.endswith("PUT"):
            # Only a short string is worth keeping, as a key or an id that comes again.
            if isinstance(top, str) and len(top) <= _LONGEST_ID:
                memo[count if argument is None else argument] = top
            count += 1
        elif opcode.name not in ("PROTO", "FRAME"):
            top = memo.get(argument) if opcode.name.endswith("GET") else argument
            if isinstance(top, str | bytes | bytearray | int):
                yield name, bytes(top) if isinstance(top, bytearray) else top
                if not is_listing:
                    name = "" if name or not isinstance(top, str) else top[:_LONGEST_ID]
            elif opcode.name in ("EMPTY_LIST", "EMPTY_SET"):
                is_listing = True
            elif opcode.name != "MARK":
                name, is_listing = "", False


def _read(content: bytes) -> Any:
    stream = io.BytesIO(content)
    stack: list[Any] = []
    outer: list[list[Any]] = []  # the stack below each mark
    memo: dict[int, Any] = {}
    while True:
        if floats := _FLOATS.match(content, stream.tell()):
            stack += numpy.frombuffer(floats[0], FLOAT)["value"].tolist()
            stream.seek(floats.end())
        opcode = _OPCODES[stream.read(1)[0]]
        name = opcode.name
        argument: Any = opcode.arg.reader(stream) if opcode.arg else None
        if name == "MEMOIZE":
            memo[len(memo)] = stack[-1]
        elif name in _LITERALS:
            stack.append(argument)
        elif name in ("BINPUT", "LONG_BINPUT"):
            memo[argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name == "MARK":
            outer.append(stack)
            stack = []
        elif name in ("APPENDS", "ADDITEMS", "SETITEMS", "TUPLE", "FROZENSET"):
            items, stack = stack, outer.pop()
            _collect(name, items, stack)
        elif name == "STOP":
            return stack.pop()
        elif name not in ("PROTO", "FRAME"):
            _build(name, argument, stack)


def _collect(name: str, items: list[Any], stack: list[Any]) -> None:
    if name == "SETITEMS":
        stack[-1].update(zip(items[::2], items[1::2], strict=True))
    elif name in ("APPENDS", "ADDITEMS"):
        stack[-1].extend(items)
    else:
        stack.append(tuple(items))


def _build(name: str, argument: Any, stack: list[Any]) -> None:
    if name in _CONSTANTS:
        stack.append(_CONSTANTS[name])
    elif name in _EMPTY:
        stack.append(_EMPTY[name]())
    elif name in _TUPLES:
        stack[-_TUPLES[name] :] = [tuple(stack[-_TUPLES[name] :])]
    elif name == "GLOBAL":
        stack.append(argument.replace(" ", "."))
    elif name == "STACK_GLOBAL":
        stack[-2:] = [".".join(stack[-2:])]
    elif name in ("NEWOBJ", "REDUCE"):
        stack[-2:] = [Made(*stack[-2:])]
    elif name == "BUILD":
        state = stack.pop()
        stack[-1].state = state
    elif name == "APPEND":
        _collect("APPENDS", [stack.pop()], stack)
    elif name == "SETITEM":
        _collect("SETITEMS", [stack.pop(-2), stack.pop()], stack)
    else:
        raise ValueError(name)
