"""What the server answers, and what it refuses."""

import dataclasses
import json
import socket
import struct

import numpy as np
import pytest
import tensorstore as ts

from ngcellboost.errors import InputError
from ngcellboost.labels.log import new_uid
from ngcellboost.labels.schema import tokens
from ngcellboost.project.folder import Project
from ngcellboost.sidecar.app import create_app
from ngcellboost.sidecar.context import Sidecar
from ngcellboost.workflows import annotators
from ngcellboost.workflows.workbench import Workbench
from tests.rig import Server

VOLUME = "/data/demo/volumes/signal/zarr.json"


@pytest.fixture
def bench(demo):
    with Workbench(demo) as bench:
        yield bench


@pytest.fixture
def visit(bench):
    """Return a new browser, signed in if it is given a name."""
    app = create_app(Sidecar(bench))

    def visit(name=None):
        client = app.test_client()
        if name:
            response = client.get(f"/signin?token={annotators.invite(bench.store, name)}")
            assert response.location == "./"
            assert "HttpOnly" in response.headers["Set-Cookie"]
        return client

    return visit


def mark(bench, **fields):
    pixels = bench.brain("demo").pixels("signal")[2]
    usual = {
        "uid": new_uid(),
        "kind": "cell",
        "brain": "demo",
        "marker": "signal",
        "section": 2,
        "pixels": pixels,
    }
    return usual | {"x": 10.0, "y": 20.0} | fields


def save(client, name, *entries):
    return client.post("/api/entries", json={"annotator": name, "entries": entries})


def test_no_route_answers_a_stranger(visit):
    stranger = visit()
    for rule in stranger.application.url_map.iter_rules():
        if rule.endpoint != "static" and rule.rule != "/signin":
            path = rule.build(dict.fromkeys(rule.arguments, "1"))[1]
            method = "POST" if "POST" in rule.methods else "GET"
            assert stranger.open(path, method=method, json={}).status_code in (401, 410), rule
    assert stranger.get("/signin?token=guess").status_code == 401


def test_revoking_acts_at_once(visit, demo, run):
    ada = visit("Ada")
    assert ada.get(VOLUME).status_code == 200
    run("-C", demo.root, "annotators", "revoke", "Ada")
    assert ada.get(VOLUME).status_code == 401
    invitation = run("-C", demo.root, "annotators", "add", "Ben").strip()
    assert visit().get(invitation).status_code == 302
    listed = json.loads(run("-C", demo.root, "annotators", "list", "--json"))
    assert {one["name"]: one["has_access"] for one in listed} == {
        "Ada": False,
        "Ben": True,
        "simulated": False,
    }


def test_other_sites_and_foreign_hosts_are_refused(visit):
    ada = visit("Ada")
    for headers in (
        {"Origin": "http://evil.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
    ):
        response = ada.get(VOLUME, headers=headers)
        assert response.status_code == 403, headers
        assert "Access-Control-Allow-Origin" not in response.headers
    assert (
        ada.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status_code
        == 200
    )
    assert (
        ada.get(VOLUME, headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"}).status_code
        == 200
    )


def test_nothing_but_volumes_and_layers_is_served(visit):
    ada = visit("Ada")
    for folder in (
        "data",
        "data/demo",
        "data/demo/volumes/signal",
        "data/demo/markers/signal/positive",
        "static",
        "client",
    ):
        for depth in range(9):
            for name in ("labels.sqlite", "ngcellboost.toml", "brain.json", "pyproject.toml"):
                assert ada.get(f"/{folder}/{'..%2f' * depth}{name}").status_code in (400, 404), (
                    folder,
                    depth,
                    name,
                )


def test_bad_bodies_get_a_sentence(visit):
    ada = visit("Ada")
    for data, status in (("x" * 2**21, 413), ("{", 400), ("[" * 100_000, 400), ('{"brain": 1}', 400)):
        response = ada.post("/api/tasks", data=data, content_type="application/json")
        assert (response.status_code, list(response.json)) == (status, ["error"])
    assert ada.post("/api/tasks", data={"brain": "demo", "kind": "quality"}).status_code == 415


def test_a_bad_entry_is_refused_alone_and_nobody_undoes_anothers(visit, bench):
    ada, ben, good = visit("Ada"), visit("Ben"), mark(bench)
    bad = [
        mark(bench, x=1e9),
        mark(bench, section=77),
        mark(bench, kind="covered"),
        mark(bench, task="none"),
        7,
    ]
    assert [bool(why) for why in save(ada, "Ada", *bad, good, good).json["refused"]] == [True] * 5 + [
        False
    ] * 2
    assert (
        "not one of your own"
        in save(ben, "Ben", mark(bench, kind="undo", target=good["uid"])).json["refused"][0]
    )
    assert save(ben, "Ada", mark(bench)).status_code == 409
    slip = mark(bench)
    undo = mark(bench, kind="undo", target=slip["uid"], task="none")
    assert save(ada, "Ada", slip, undo).json["refused"] == [None, None]
    assert [one["uid"] for one in ada.get("/api/brains/demo/sections/2/own").json["labels"]] == [good["uid"]]


def test_a_read_only_link_opens_one_brain_to_any_origin_until_it_expires(visit, bench):
    state = (
        visit("Ada").post("/api/brains/demo/read-only", json={"address": "http://localhost/"}).json["state"]
    )
    volume = state["layers"][0]["source"].removeprefix("zarr3://") + "zarr.json"
    stranger, token = visit(), volume.split("~")[1].split("/")[0]
    response = stranger.get(volume, headers={"Origin": "https://viewer.example"})
    assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (200, "*")
    assert stranger.options(volume, headers={"Origin": "https://viewer.example"}).status_code == 200
    assert stranger.get(volume.replace("/demo/", "/other/")).status_code == 410
    assert stranger.get(f"/signin?token={token}").status_code == 401
    with bench.store.writing() as connection:
        connection.execute(tokens.update().values(expires_at=1))
    assert stranger.get(volume).status_code == 410


def test_another_reader_gets_the_pixels_through_a_read_only_link(visit, demo):
    ada = visit("Ada")
    with Server(demo) as server:
        state = ada.post("/api/brains/demo/read-only", json={"address": server.address}).json["state"]
        source = state["layers"][0]["source"].removeprefix("zarr3://")
        served = ts.open({"driver": "zarr3", "kvstore": f"{source}1/"}).result()[3].read().result()
    stored = ts.open(
        {"driver": "zarr3", "kvstore": f"file://{demo.brain('demo').volume_folder('signal')}/1/"}
    )
    np.testing.assert_array_equal(served, stored.result()[3].read().result())
    names = ["signal/0/c/3/2/1", "signal/0/c/99/0/0", "../../labels.sqlite"]
    chunk = ada.get(f"/data/demo/volumes/{names[0]}").data
    assert ada.post("/data/demo/volumes/", json=names).data == struct.pack("<3I", len(chunk), 0, 0) + chunk


def test_labels_of_a_replaced_section_can_be_kept(visit, bench):
    ada = visit("Ada")
    save(ada, "Ada", mark(bench))
    brain = bench.brain("demo")
    record = brain.record.model_copy(deep=True)
    sections = record.channels["signal"].sections
    sections[2] = sections[2].model_copy(update={"pixels": "rescanned"})
    dataclasses.replace(brain, record=record).save()

    def state():
        marker = ada.get("/api/project").json["brains"][0]["markers"]["signal"]
        return marker["set_aside"], len(ada.get("/api/brains/demo/sections/2/own").json["labels"])

    assert state() == ({"2": 1}, 0)
    ada.post("/api/brains/demo/keep", json={"sections": [2]})
    assert state() == ({}, 1)


def test_one_key_cannot_do_two_things(tmp_path):
    (tmp_path / "ngcellboost.toml").write_text('[keys]\nconfirm = "d"')
    with pytest.raises(InputError, match="confirm and dispute both have the key d"):
        Project.open(tmp_path)


def test_under_a_public_tls_address_the_cookie_is_secure(demo):
    with demo.settings_file.open("a") as file:
        file.write('\n[server]\npublic_url = "https://lab.example/cells/"\n')
    with Workbench(Project.open(demo.root)) as bench:
        client, token = create_app(Sidecar(bench)).test_client(), annotators.invite(bench.store, "Ada")
        for host, secure in (("lab.example", True), ("localhost", False)):
            response = client.get(f"/signin?token={token}", headers={"Host": host})
            assert ("Secure" in response.headers["Set-Cookie"]) == secure


def test_a_busy_port_gets_a_sentence(demo, run):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is in use" in run("-C", demo.root, "serve", "--port", port, fails=True)


def test_an_invitation_names_the_port_of_the_running_server(demo, run):
    with Server(demo) as server:
        assert f"{server.address}/signin" in run("-C", demo.root, "annotators", "add", "Ben")
    assert "http://127.0.0.1:8642/signin" in run("-C", demo.root, "annotators", "add", "Ben")


def test_the_command_line_exports_a_history_and_restores_it(demo, run, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    run("-C", demo.root, "labels", "export", "demo", first)
    (demo.root / "labels.sqlite").unlink()
    run("-C", demo.root, "labels", "import", "demo", first)
    run("-C", demo.root, "labels", "export", "demo", second)
    assert len(first.read_text().splitlines()) > 50
    assert second.read_text() == first.read_text()
