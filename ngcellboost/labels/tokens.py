"""Secrets that let a browser in. The store holds only their hashes."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from ngcellboost.labels.schema import tokens


class Purpose(StrEnum):
    INVITATION = "invitation"
    """Signs an annotator in, in any number of browsers."""
    ONCE = "once"
    """Signs an annotator in one time."""
    SESSION = "session"
    READ_ONLY = "read-only"


@dataclass(frozen=True)
class Grant:
    purpose: str
    annotator: str
    brain: str | None
    expires_at: float | None


_LIVE = sa.select(tokens.c.purpose, tokens.c.annotator, tokens.c.brain, tokens.c.expires_at).where(
    sa.or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > sa.bindparam("now"))
)
_BY_HASH = _LIVE.where(tokens.c.hash == sa.bindparam("hash"))


def _hashed(token: str) -> str:
    # A token is 192 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def issue(
    connection: sa.Connection, purpose: Purpose, annotator: str, days: float | None, brain: str | None = None
) -> str:
    """Return a new token. This is the only time that it can be seen."""
    token, now = secrets.token_urlsafe(24), time.time()
    connection.execute(tokens.delete().where(tokens.c.expires_at <= now))
    grant = Grant(purpose, annotator, brain, None if days is None else now + days * 86400)
    connection.execute(tokens.insert(), {"hash": _hashed(token), **vars(grant)})
    return token


def find(connection: sa.Connection, token: str) -> Grant | None:
    row = connection.execute(_BY_HASH, {"hash": _hashed(token), "now": time.time()}).first()
    return Grant(*row) if row else None


def grants(connection: sa.Connection) -> list[Grant]:
    return [Grant(*row) for row in connection.execute(_LIVE, {"now": time.time()})]


def forget(connection: sa.Connection, token: str) -> None:
    withdraw(connection, hash=_hashed(token))


def withdraw(connection: sa.Connection, **matching: str | None) -> None:
    """End the tokens whose columns have these values."""
    connection.execute(tokens.delete().filter_by(**matching))
