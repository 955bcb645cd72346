"""Let people in, and shut them out."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa

from ngcellboost.errors import InputError
from ngcellboost.labels import tokens
from ngcellboost.labels.log import register_annotator, stands
from ngcellboost.labels.schema import POINTS, annotators, entries, leases
from ngcellboost.labels.store import LabelStore
from ngcellboost.labels.tokens import Purpose
from ngcellboost.project.folder import Project

SESSION_DAYS = 90
HOST_LINK_DAYS = 30
ONCE_DAYS = 5 / (24 * 60)
PORT_FILE = ".port"


@dataclass(frozen=True)
class Annotator:
    name: str
    machine: bool
    has_access: bool
    labels: int


def invite(store: LabelStore, name: str) -> str:
    """Return a personal token that lasts until it is revoked. It replaces the one before."""
    with store.writing() as connection:
        register_annotator(connection, name)
        tokens.withdraw(connection, annotator=name, purpose=Purpose.INVITATION, expires_at=None)
        return tokens.issue(connection, Purpose.INVITATION, name, None)


def admit_host(store: LabelStore, name: str) -> tuple[str, str]:
    """Return two tokens for whoever starts the server: one to print, and one to start a browser with.

    The second works once, because a machine's other users can read a browser's command line.
    """
    with store.writing() as connection:
        register_annotator(connection, name)
        printed = tokens.issue(connection, Purpose.INVITATION, name, HOST_LINK_DAYS)
        return printed, tokens.issue(connection, Purpose.ONCE, name, ONCE_DAYS)


def sign_in_link(address: str, token: str) -> str:
    return f"{address.rstrip('/')}/signin?token={token}"


@contextmanager
def serving_on(project: Project, port: int) -> Iterator[None]:
    """Note the server's port while it runs, for the links that other commands make."""
    path = project.root / PORT_FILE
    with suppress(OSError):
        path.write_text(str(port))
    try:
        yield
    finally:
        with suppress(OSError):
            if path.read_text() == str(port):
                path.unlink()


def usual_address(project: Project) -> str:
    """A browser keeps its sign-in by the host's name, so every link must name it as `serve` does."""
    settings = project.settings.server
    try:
        port = int((project.root / PORT_FILE).read_text())
    except (OSError, ValueError):
        port = settings.port
    return settings.public_url or f"http://127.0.0.1:{port}"


def revoke(store: LabelStore, name: str) -> None:
    """End someone's invitation, sessions and read-only links, and free their items. Their labels stay."""
    with store.writing() as connection:
        if name not in people(connection):
            raise InputError(f"There is no annotator named {name!r}: see `ngcellboost annotators list`.")
        tokens.withdraw(connection, annotator=name)
        connection.execute(leases.delete().filter_by(annotator=name))


def people(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.select(annotators.c.name).where(~annotators.c.machine)))


def with_access(connection: sa.Connection) -> list[str]:
    return sorted(
        {grant.annotator for grant in tokens.grants(connection) if grant.purpose != Purpose.READ_ONLY}
    )


def list_annotators(store: LabelStore) -> list[Annotator]:
    query = sa.select(entries.c.annotator, sa.func.count()).where(entries.c.kind.in_(POINTS), stands())
    with store.reading() as connection:
        labels = dict(connection.execute(query.group_by(entries.c.annotator)).all())
        admitted = with_access(connection)
        rows = connection.execute(sa.select(annotators).order_by(annotators.c.name)).all()
    return [Annotator(name, machine, name in admitted, labels.get(name, 0)) for name, machine in rows]


def sign_in(store: LabelStore, token: str) -> str | None:
    """Trade an invitation for a session's token."""
    with store.writing() as connection:
        grant = tokens.find(connection, token)
        if grant is None or grant.purpose not in (Purpose.INVITATION, Purpose.ONCE):
            return None
        if grant.purpose == Purpose.ONCE:
            tokens.forget(connection, token)
        return tokens.issue(connection, Purpose.SESSION, grant.annotator, SESSION_DAYS)


def sign_out(store: LabelStore, session: str) -> None:
    with store.writing() as connection:
        tokens.forget(connection, session)


def signed_in(store: LabelStore, session: str) -> str | None:
    """Return whose session it is. The store is asked every time, so that `revoke` acts at once."""
    with store.reading() as connection:
        grant = tokens.find(connection, session)
    return grant.annotator if grant and grant.purpose == Purpose.SESSION else None
