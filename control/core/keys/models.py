"""The key store's tables. They live in a database of their own, so no data backup holds them."""

from datetime import datetime

from sqlalchemy import BigInteger, Column, Index, UniqueConstraint
from sqlalchemy.orm import registry

from control.base.db import SERIAL
from control.base.rows import Field, Stored

# Such an entry keeps its number, by which the data knows its place in the journal.
SUPERSEDED = {"kind": "superseded", "facts": "{}", "about": None}
UNREAD = ""  # the `value_hash` of a key that is older than that column, until its name is sought


class KeyStoreModel(Stored, registry=registry()):
    pass


class TenantKeyRow(KeyStoreModel, table=True):
    __tablename__ = "tenant_keys"

    tenant_id: str = Field(primary_key=True)
    kms_provider: str
    kms_key_id: str
    wrapped: bytes
    # Keys the hashes of subjects and sources. It is a key apart, so that it outlives a rotation.
    wrapped_index_key: bytes
    created_at: datetime  # of the present KMS key and tenant key
    # enabled, disabled, or wiped: the row then holds no key, and keeps the id from being reused.
    state: str = Field(sa_column_kwargs={"server_default": "enabled"})
    # default, chosen (the provider was named) or brought (the KMS key is not memwarden's).
    origin: str = Field(sa_column_kwargs={"server_default": "default"})


class RetiredKeyRow(KeyStoreModel, table=True):
    """A KMS key that is out of use. Older copies of the key store open for as long as it lives."""

    __tablename__ = "retired_keys"

    kms_key_id: str = Field(primary_key=True)
    kms_provider: str
    tenant_id: str = Field(index=True)
    brought: bool
    state: str
    retired_at: datetime
    deletion_date: datetime | None


class DataKeyRow(KeyStoreModel, table=True):
    __tablename__ = "data_keys"
    __table_args__ = (
        UniqueConstraint("tenant_id", "owner", name="uq_data_keys_owner"),
        Index("ix_data_keys_value", "tenant_id", "value_hash"),
    )

    # Random. It is all that the data knows of an owner, whose rows are nobody's without this one.
    id: int = Field(sa_column=Column(BigInteger, primary_key=True, autoincrement=False))
    tenant_id: str = Field(foreign_key="tenant_keys.tenant_id")
    owner: str
    wrapped: bytes
    created_at: datetime
    value_hash: str | None  # of a subject's key: the same for every spelling and type of its name
    sealed_name: bytes | None  # under this very key, so that it ends with it


class KeyLinkRow(KeyStoreModel, table=True):
    """A joint key, and one of the keys that it joins. The link outlives both, since a legal hold
    may keep a key further down the line."""

    __tablename__ = "key_links"

    parent_id: int = Field(sa_type=BigInteger, primary_key=True)
    key_id: int = Field(sa_type=BigInteger, primary_key=True)
    tenant_id: str


class SigningKeyRow(KeyStoreModel, table=True):
    __tablename__ = "signing_keys"

    id: str = Field(primary_key=True)
    kms_provider: str
    kms_key_id: str
    wrapped: bytes
    public: bytes
    earlier: bytes | None  # the public keys before it that are still trusted, end to end
    created_at: datetime


class JournalEntryRow(KeyStoreModel, table=True):
    """A decision that must outlive a restore of the data."""

    __tablename__ = "journal"
    __table_args__ = (Index("ix_journal_about", "tenant_id", "about"),)

    seq: int = Field(sa_column=Column(SERIAL, primary_key=True))
    tenant_id: str
    kind: str = Field(index=True)
    facts: str  # JSON of opaque ids, labels and what is sealed
    at: datetime
    about: str | None  # the next entry about the same thing supersedes this one


tenant_keys = KeyStoreModel.metadata.tables["tenant_keys"]
retired_keys = KeyStoreModel.metadata.tables["retired_keys"]
data_keys = KeyStoreModel.metadata.tables["data_keys"]
key_links = KeyStoreModel.metadata.tables["key_links"]
signing_keys = KeyStoreModel.metadata.tables["signing_keys"]
journal = KeyStoreModel.metadata.tables["journal"]
