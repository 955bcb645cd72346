"""Nothing is lost, and the review works wherever it is put."""

import os
import random
import shutil
import socket
import subprocess
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.rig import Caller, candidates, free_port, rings

NGINX = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port};
    location /lab/cells/ {{ proxy_pass {server}/; proxy_set_header Host $http_host; }}
    location /bare/ {{ proxy_pass {server}; }}
  }}
}}
"""


def test_verdicts_wait_out_an_outage_and_a_reload(seat, server, new_task):
    ada = seat("Ada").open(new_task("quality"))
    page = ada.page
    # The first answer is lost on its way back, and then the server cannot be reached.
    page.route("**/api/entries", lambda route: route.abort())
    page.route("**/api/entries", lambda route: (route.fetch(), route.abort()), times=1)
    for key in "cd":
        assert ada.item is not None
        ada.press(key)
    expect(page.locator("#saving")).to_contain_text("2 labels not saved yet")
    page.reload()
    assert ada.item == 2
    expect(page.locator("#saving")).to_contain_text("2 labels not saved yet")
    page.unroute("**/api/entries")
    ada.saved()
    assert [(one.item, one.kind) for one in server.entries()] == [(0, "cell"), (1, "not-cell")]


def test_a_backlog_too_large_for_one_request_is_saved_in_order(seat, server, demo):
    said = {"kind": "cell", "brain": "demo", "marker": "signal", "section": 1, "y": 5}
    said["pixels"] = demo.brain("demo").pixels("signal")[1]
    # JSON writes this character as six, so a hundred such notes exceed what the server takes at once.
    backlog = [said | {"uid": f"{x:032x}", "x": x, "note": "\x01" * 2000} for x in range(110)]
    ada = seat("Ada")
    ada.page.wait_for_selector("#home .card")
    ada.page.evaluate(
        """async (entries) => {
          const { Outbox } = await import("./static/outbox.js");
          window.outbox = new Outbox();
          outbox.add(entries);
        }""",
        backlog,
    )
    ada.page.wait_for_function("() => outbox.problem || !outbox.waiting.length")
    assert ada.page.evaluate("() => outbox.problem") == ""
    assert [one.x for one in server.entries()] == list(range(110))


def test_no_verdict_on_a_picture_that_has_not_loaded(seat, server, demo):
    x, y, _ = candidates(demo, 6, "positive")[0]
    ada = seat("Ada").open().look_at(1, 100, 100)
    server.stop(kill=True)
    ada.move(6, x, y)
    expect(ada.page.locator("#connection")).to_contain_text("does not answer")
    expect(ada.page.locator("#loading")).to_be_visible()
    ada.page.mouse.move(*ada.centre())
    ada.press("c")
    expect(ada.page.locator("#notice")).to_contain_text("has not loaded")

    server.start()
    ada.loaded().drawn()
    assert len(rings(ada, "#000000")) < 100
    expect(ada.page.locator("#connection")).to_be_hidden()
    ada.press("c")
    ada.saved()
    assert [(one.section, one.kind) for one in server.entries()] == [(6, "cell")]


def test_twenty_kills_lose_no_verdict_and_double_none(seat, server, new_task):
    ada = seat("Ada", size=(640, 480)).open(new_task("quality"))
    given, chance = {}, random.Random(0)

    def answer():
        item, key = ada.item, chance.choice("cd")
        ada.press(key)
        given[item] = {"c": "cell", "d": "not-cell"}[key]

    for _ in range(20):
        answer()
        time.sleep(chance.uniform(0, 0.02))
        server.stop(kill=True)
        if ada.page.get_attribute("#saving", "data-state") == "saved":
            assert len(server.entries()) == len(given)
        server.start()
    ada.saved()
    assert len(given) == 20
    assert [(one.item, one.kind) for one in server.entries()] == list(given.items())


@pytest.fixture
def proxy(server, demo, tmp_path):
    nginx = shutil.which("nginx", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if nginx is None:
        pytest.skip("nginx is not installed")
    port = free_port()
    with demo.settings_file.open("a") as file:
        file.write(f'\n[server]\npublic_url = "http://localhost:{port}/bare/"\n')
    server.stop()
    server.start()
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, server=server.address))
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        while process.poll() is None:
            with closing(socket.socket()) as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        yield f"http://localhost:{port}"
        process.terminate()


def test_behind_nginx_under_a_prefix(proxy, seat, server, new_task):
    task = new_task("quality")
    # nginx takes the first prefix off the path, and passes the second on.
    for name, prefix in (("Ada", "/lab/cells"), ("Ben", "/bare")):
        one = seat(name, proxy + prefix).open(task)
        assert [cookie["path"] for cookie in one.context.cookies()] == [prefix]
        one.press("c")
        assert one.item == 1
        one.press("p")
        expect(one.page.locator("#notice")).to_contain_text(f"{proxy}{prefix}/s/")
        one.page.goto(one.page.evaluate("() => navigator.clipboard.readText()"))
        assert one.item == 1
        assert len(server.entries(annotator=name)) == 1
        one.page.close()


def test_a_client_on_another_origin_loads_a_read_only_link(seat, server, demo):
    ada = seat("Ada")
    ada.page.click("text=Share")
    ada.page.click("text=Make a link")
    state = ada.page.input_value("[aria-label=Link]").split("#")[1]
    import neuroglancer

    neuroglancer.set_server_bind_address("127.0.0.1")
    try:
        other, client = seat(), neuroglancer.Viewer()
        other.page.goto(f"{client.get_viewer_url()}#{state}")
        x, y, _ = candidates(demo, 2, "positive")[0]
        other.page.wait_for_function("() => window.viewer?.isReady()")
        other.move(2, x, y)
        other.page.wait_for_function("() => viewer.isReady()")
        assert len(rings(other, "#56b4e9")) > 200
        assert len(rings(other, "#000000")) < 100
        other.page.close()
    finally:
        neuroglancer.stop()
    assert Caller(server, "Ada")("api/project")["brains"][0]["read_only"][0]["annotator"] == "Ada"
