import hashlib
import secrets
from functools import partial

from sqlalchemy import bindparam, delete, insert, select, update

from control.access.principal import DEFAULT_SOURCE_KINDS, Principal, Revoked, subject_scope
from control.access.tokens.models import TokenRow, tokens
from control.access.tokens.schemas import IssuedToken, NewToken, Token
from control.access.watch import Watch
from control.base import clock
from control.base.cache import Caches
from control.base.db import Database
from control.base.errors import not_found
from control.base.ids import new_id
from control.base.paging import Cursor, Page, page_of
from control.base.prepared import Prepared
from control.core.keys.kms import write_private_file
from control.core.transaction import SYSTEM, Actor, Tx
from control.core.warden import Warden

ADMIN_TOKEN_FILE = "admin.token"

_BY_SECRET = Prepared(select(tokens).where(tokens.c.secret_hash == bindparam("hash")), TokenRow)
_LIVE = Prepared(select(tokens.c.id).filter_by(id=bindparam("id"), revoked_at=None))


def new_secret() -> str:
    return f"mw_{secrets.token_urlsafe(32)}"


def hash_of(secret: str) -> bytes:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).digest()


def authenticate(data: Database, watch: Watch, secret: str) -> Principal | None:
    """Reads the database. An agent's answer may be kept, as its transactions `confirm` it."""
    with data.read() as connection:
        row = _BY_SECRET.first(connection, {"hash": hash_of(secret)})
    if row is None:
        return None
    actor = Actor(row.name, row.id)
    if row.revoked_at is not None:
        raise Revoked(row.tenant_id, actor)
    return Principal(
        actor,
        row.role,
        row.tenant_id,
        watch,
        frozenset(row.banks),
        frozenset(row.purposes),
        frozenset(row.source_kinds),
        row.subject_hash,
        confirm=partial(_require_live, actor) if row.role == "agent" else None,
    )


def _require_live(token: Actor, tx: Tx) -> None:
    asked = {"id": token.token_id}
    if not tx.cache.fetch(("token", token.token_id), lambda: _LIVE.scalar(tx.db, asked)):
        raise Revoked(tx.tenant, token)


def was_live(caches: Caches, who: Principal) -> bool:
    """After the last bar that this process knows of."""
    return bool(caches.guess(str(who.tenant), ("token", who.id)))


def issue(tx: Tx, request: NewToken) -> IssuedToken:
    secret = new_secret()
    kinds = DEFAULT_SOURCE_KINDS if request.source_kinds is None else request.source_kinds
    token = Token(
        id=new_id("tok"),
        name=request.name,
        role=request.role,
        banks=request.banks or [],
        purposes=request.purposes or [],
        source_kinds=list(kinds) if request.role == "agent" else [],
        subject_hash=subject_scope(tx.keys, request.subject),
        created_at=tx.now,
        revoked_at=None,
    )
    row = token.model_dump()
    tx.db.execute(insert(tokens).values(**row, tenant_id=tx.tenant, secret_hash=hash_of(secret)))
    tx.record("token.issued", **token.model_dump(exclude={"created_at", "revoked_at"}))
    return IssuedToken(**row, token=secret)


def revoke(tx: Tx, token_id: str) -> None:
    live = update(tokens).filter_by(tenant_id=tx.tenant, id=token_id, revoked_at=None)
    if not tx.db.execute(live.values(revoked_at=tx.now)).rowcount:
        raise not_found("live token")
    tx.keys.journal("token_revoked", token=token_id)
    tx.record("token.revoked", id=token_id)


def revoke_agents(tx: Tx) -> None:
    live = select(tokens.c.id).filter_by(tenant_id=tx.tenant, role="agent", revoked_at=None)
    for token_id in tx.db.scalars(live).all():
        revoke(tx, token_id)


def listing(tx: Tx, cursor: Cursor) -> Page[Token]:
    query = select(tokens).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, tokens.c.id, cursor, lambda row: Token(**row._mapping))


def install_admin_token(warden: Warden, given: str | None) -> None:
    """Set the installation's admin token: the one given, else the one it has, else a new one."""
    file = warden.config.data_dir / ADMIN_TOKEN_FILE
    with warden.data.write() as connection:
        current = connection.scalar(select(tokens.c.secret_hash).filter_by(tenant_id=None))
        if current and (not given or current == hash_of(given)):
            return
        secret = given or new_secret()
        file.unlink(missing_ok=True)
        if not given:
            write_private_file(file, f"{secret}\n".encode())
        connection.execute(delete(tokens).filter_by(tenant_id=None))
        token_id = new_id("tok")
        warden.record_everywhere(connection, SYSTEM, "admin_token.set", id=token_id)
        connection.execute(
            insert(tokens).values(
                id=token_id,
                secret_hash=hash_of(secret),
                name="admin",
                role="admin",
                banks=[],
                purposes=[],
                source_kinds=[],
                created_at=clock.now(),
            )
        )
