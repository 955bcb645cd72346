"""What the label store promises, on SQLite and on PostgreSQL alike."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ngcellboost.errors import InputError
from ngcellboost.labels import lookups, queue, schema, tokens
from ngcellboost.labels.log import Entry, append, register_annotator, standing
from ngcellboost.labels.schema import Kind, TaskKind
from ngcellboost.labels.store import LabelStore
from ngcellboost.labels.tasks import Task, answered, progress, read_task, save_task
from ngcellboost.workflows import annotators

PEOPLE = ("Ada", "Ben", "Cy", "Dee")


@pytest.fixture(autouse=True)
def people(store):
    with store.writing() as connection:
        for name in PEOPLE:
            register_annotator(connection, name)


def say(store, annotator="Ada", kind=Kind.CELL, **fields):
    usual = {"brain": "b", "marker": "signal", "section": 1, "pixels": "p", "x": 1.5, "y": 2.5}
    entry = Entry(kind=kind, annotator=annotator, **usual | fields)
    with store.writing() as connection:
        append(connection, [entry])
    return entry


def stands(store, pixels="p"):
    with store.reading() as connection:
        uids = standing(connection, "b", "signal", {1: pixels})["uid"].to_list()
        assert uids == [row.uid for row in lookups.in_section(connection, "b", "signal", 1, pixels, ("uid",))]
    return uids


def new_task(store, size, overlap):
    task = Task(
        brain="b",
        marker="signal",
        kind=TaskKind.UNSURE,
        blind=False,
        strata={"unsure": size},
        overlap=overlap,
    )
    return save_task(store, task, ({"section": 1, "pixels": "p", "x": n, "y": 0} for n in range(size)))


def hand_out(store, task, name, count, **options):
    with store.writing() as connection:
        usual = {"holding": [], "after": -1, "pixels": ["p"], "seconds": 600}
        return queue.hand_out(connection, task, name, count=count, **usual | options)


def test_the_migration_builds_the_schema(store):
    with store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_an_entry_sent_twice_is_stored_once_and_outlasts_the_connection(store, url):
    entry = say(store)
    say(store, uid=entry.uid, kind=Kind.NOT_CELL)
    with LabelStore(url) as reopened:
        assert stands(reopened) == [entry.uid]


@pytest.mark.parametrize("change", [schema.entries.delete(), schema.entries.update().values(x=0)])
def test_the_log_cannot_be_changed(store, change):
    say(store)
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), store.writing() as connection:
        connection.execute(change)


def test_undo_withdraws_an_entry_or_a_whole_import(store):
    kept, undone = say(store), say(store)
    say(store, batch="file")
    say(store, kind=Kind.UNDO, target=undone.uid)
    say(store, kind=Kind.UNDO, target="file", section=None)
    assert stands(store) == [kept.uid]
    with store.reading() as connection:
        assert set(lookups.changed_sections(connection, "b", 3, lookups.last_id(connection))) == {1, None}


def test_labels_of_replaced_pixels_wait_until_they_are_kept(store):
    entry = say(store)
    assert stands(store, "new") == []
    with store.reading() as connection:
        assert lookups.set_aside(connection, "b", "signal", {1: "new"}) == {(1, "p"): 1}
    say(store, kind=Kind.KEEP, target="p", pixels="new")
    assert stands(store, "new") == [entry.uid]


@pytest.mark.parametrize("overlap", [1, 2, None])
def test_each_item_goes_to_exactly_as_many_people_as_was_asked(store, url, overlap):
    task = new_task(store, 20, overlap)

    def work(name):
        done = []
        with LabelStore(url) as own:
            while items := hand_out(own, task, name, 3, after=done[-1] if done else -1).new:
                done += [say(own, name, task=task.uid, item=item).item for item in items]
        return done

    with ThreadPoolExecutor(len(PEOPLE)) as pool:
        shares = list(pool.map(work, PEOPLE))
    assert all(len(set(share)) == len(share) for share in shares)
    assert Counter(item for share in shares for item in share) == dict.fromkeys(
        range(20), overlap or len(PEOPLE)
    )
    with store.reading() as connection:
        assert read_task(connection, task.uid) == task
        assert progress(connection, task).done == 20


def test_abandoned_items_return_to_the_queue(store):
    task = new_task(store, 3, 1)
    assert hand_out(store, task, "Ada", 2).new == [0, 1]
    assert hand_out(store, task, "Ben", 3) == queue.Handout([2], [], with_others=True)
    hand_out(store, task, "Ada", 0, holding=[0], seconds=-1)
    assert hand_out(store, task, "Ben", 3, holding=[2], after=2).new == [0]
    assert hand_out(store, task, "Ada", 0, holding=[0, 1]).lost == [0]


def test_an_undone_answer_opens_its_item_again(store):
    task = new_task(store, 1, 1)
    entry = say(store, task=task.uid, item=0)
    assert hand_out(store, task, "Ben", 1).new == []
    with store.reading() as connection:
        assert answered(connection, task, "Ada", 9) == {0: ("cell", entry.uid)}
    say(store, kind=Kind.UNDO, target=entry.uid)
    assert hand_out(store, task, "Ben", 1, pixels=["replaced"]).new == []
    assert hand_out(store, task, "Ben", 1).new == [0]


def test_tokens_are_hashed_and_end_with_revocation(store):
    old, invitation = annotators.invite(store, "Ada"), annotators.invite(store, "Ada")
    session = annotators.sign_in(store, invitation)
    assert annotators.signed_in(store, session) == "Ada"
    assert annotators.sign_in(store, old) is annotators.sign_in(store, session) is None
    assert annotators.signed_in(store, invitation) is None
    with store.reading() as connection:
        stored = str(connection.execute(schema.tokens.select()).all())
    assert invitation not in stored
    assert session not in stored
    annotators.revoke(store, "Ada")
    assert annotators.signed_in(store, session) is annotators.sign_in(store, invitation) is None
    with pytest.raises(InputError, match="no annotator named"):
        annotators.revoke(store, "Nobody")


def test_some_tokens_expire_or_work_once(store):
    _, once = annotators.admit_host(store, "Ada")
    with store.writing() as connection:
        expired = tokens.issue(connection, tokens.Purpose.INVITATION, "Ada", days=-1)
    assert [bool(annotators.sign_in(store, token)) for token in (expired, once, once)] == [False, True, False]
