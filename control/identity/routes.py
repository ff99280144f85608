from fastapi import APIRouter

import control.identity.models  # noqa: F401
from control.http.access import TENANT

router = APIRouter(prefix=TENANT, tags=["Identities"])
