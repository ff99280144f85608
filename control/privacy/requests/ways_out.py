"""A hit's ways out are worded for `memwarden erase`. A request and the console need their parts."""

import shlex


def id_in(option: str) -> tuple[str | None, str]:
    """The type and the value that `--id TYPE=VALUE` adds. `--alias VALUE` has no type."""
    flag, given = shlex.split(option)
    type_, _, value = given.partition("=")
    return (type_, value) if flag == "--id" else (None, given)
