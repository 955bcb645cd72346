import pytest

from tests.rig import CHROMIUM, Caller, Seat, Server, chromium


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with chromium() as browser:
        yield browser


@pytest.fixture
def server(demo):
    with Server(demo) as server:
        yield server


@pytest.fixture
def seat(browser, server):
    """Return a new browser for a name, or for nobody. No script in it may throw."""
    seats = []

    def seat(name=None, address=None, **options):
        seats.append(Seat(browser, name and server.invite(name, address), **options))
        return seats[-1]

    yield seat
    for one in seats:
        one.context.close()
    assert [error for one in seats for error in one.errors] == []


@pytest.fixture
def new_task(server):
    def new_task(kind, **options):
        return Caller(server, "host")("api/tasks", {"brain": "demo", "kind": kind, "seed": 1, **options})[
            "uid"
        ]

    return new_task
