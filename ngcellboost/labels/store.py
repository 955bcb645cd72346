"""Open the label store, bring its schema up to date, and run transactions on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from ngcellboost.errors import InputError, StoredDataError
from ngcellboost.labels.schema import REVISION


class LabelStore:
    """A SQLite or PostgreSQL database. Use it as a context manager, or call `close`."""

    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        # SQLite makes a second writer poll. Threads of one process queue here instead.
        self._writer = threading.Lock()
        try:
            self._migrate()
        except sa.exc.DBAPIError as error:
            self.close()
            cause = str(error.orig).strip().splitlines()[0]
            raise StoredDataError(
                f"The label store {self.engine.url} cannot be opened ({cause}): "
                "check that it is there and that you may write to it."
            ) from None
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, on the disk when the block ends. Writers take turns, so ids follow commits."""
        with self._writer, self.engine.begin() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("ngcellboost"))))
            yield connection

    def _migrate(self) -> None:
        with self.reading() as connection:
            found = None
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if found == REVISION:
            return
        if found and found > REVISION:
            raise StoredDataError(
                f"The label store has format {found}, and this version reads up to {REVISION}: upgrade ngcellboost."
            )
        from alembic import command, config

        with self.writing() as connection:
            setup = config.Config(attributes={"connection": connection})
            folder = Path(__file__).with_name("migrations")
            setup.set_main_option("script_location", str(folder).replace("%", "%%"))
            command.upgrade(setup, "head")


def _engine(url: str) -> sa.Engine:
    if not url.startswith("sqlite:///"):
        return _postgres_engine(url)
    # The rest is a path, in which "?" and "%" mean nothing.
    address = sa.URL.create("sqlite", database=url.removeprefix("sqlite:///"))
    engine = sa.create_engine(address, connect_args={"timeout": 60, "isolation_level": None})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # The rollback journal stays: projects often lie on NFS, where WAL mode is unsafe.
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def _postgres_engine(url: str) -> sa.Engine:
    """The messages leave the URL out, as it may hold a password."""
    try:
        if sa.make_url(url).get_backend_name() == "postgresql":
            return sa.create_engine(url, pool_pre_ping=True)
    except ImportError:
        raise InputError(
            "The label store's driver is missing: install ngcellboost with the extra [postgres], "
            "and begin labels.url with postgresql+psycopg://."
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise InputError(
        "labels.url in the settings is not a database's address: "
        "write it as postgresql+psycopg://USER@HOST/DATABASE, or remove it."
    )
