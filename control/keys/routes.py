from fastapi import APIRouter

from control.http.access import TENANT

router = APIRouter(prefix=TENANT, tags=["Keys"])
