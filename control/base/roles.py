"""What a caller can be."""

from typing import Literal

Role = Literal["admin", "privacy", "responder", "auditor", "agent"]


ANY = "*"
