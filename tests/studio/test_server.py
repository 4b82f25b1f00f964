import socket

import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from sketch_plugin.cli import main
from sketch_plugin.studio import server
from sketch_plugin.studio.strokes import MOST_POINTS, MOST_SKETCHES


def client(token=None, address="http://127.0.0.1:8642"):
    """It calls the app in this process, and opens no connection."""
    return TestClient(server.make_app({}, token), address)


@pytest.mark.parametrize("host", ["127.0.0.1:8642", "localhost:9000", "[::1]:8642"])
def test_its_own_pages_are_answered_on_any_tunnelled_port(host):
    reply = client().get("/", headers={"Host": host, "Origin": f"http://{host}"})
    assert "Sketch studio" in reply.text
    assert "default-src 'self'" in reply.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "other.invalid:8642", 400),
        ("Host", "localhost.other.invalid", 400),
        ("Origin", "http://other.invalid", 403),
        ("Origin", "http://127.0.0.1:8643", 403),
        ("Origin", "null", 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(header, value, status):
    assert client().get("/", headers={header: value}).status_code == status
    reply = client().post("/api/svg", json={"sketch": []}, headers={header: value})
    assert reply.status_code == status


def test_a_token_is_needed_once_and_then_leaves_the_address():
    visitor = client("secret", "http://workstation.invalid:8642")
    for path in ["/", "/main.js", "/api/studio", "/?token=wrong", "/?token=é"]:
        assert visitor.get(path).status_code == 401
    assert visitor.get("/?token=secret").url == "http://workstation.invalid:8642/"
    assert visitor.get("/api/studio").status_code == 200
    assert visitor.get("/", headers={"Origin": "http://other.invalid"}).status_code == 403


@pytest.mark.parametrize(("host", "status"), [("127.0.0.1", 200), ("0.0.0.0", 401)])
def test_only_loopback_goes_without_a_token(host, status, monkeypatch, capsys):
    class Listener:
        def getsockname(self):
            return host, 8642

    apps = []
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda self, _: apps.append(self.config.app))
    server.serve({}, Listener(), open_browser=False)
    visitor = TestClient(apps[0], "http://127.0.0.1:8642")
    assert visitor.get("/").status_code == status
    printed = capsys.readouterr().out.split()[4]
    assert visitor.get(printed.partition(":8642")[2]).status_code == 200


def test_nothing_outside_the_static_folder_is_served():
    assert client().get("/%2e%2e/server.py").status_code == 404


def test_uploads_have_a_limit_with_or_without_a_declared_length(monkeypatch):
    monkeypatch.setattr(server, "UPLOAD_BYTES", 1000)
    for body in (bytes(1001), iter([bytes(600)] * 2)):
        assert client().post("/api/read?name=a.png", content=body).status_code == 413


def test_a_file_of_many_sketches_gives_a_trays_worth_and_their_count():
    lines = b'{"drawing": [[[0, 90, 90], [0, 0, 50]]]}\n' * 100
    reply = client().post("/api/read?name=many.ndjson", content=lines).json()
    assert (len(reply["sketches"]), reply["count"]) == (MOST_SKETCHES, 100)


@pytest.mark.parametrize(
    "sketch",
    ["[[]]", "[[[1]]]", "[[[NaN, 1]]]", "[[[-1, 1e9]]]", "[", str([[[1, 1]] * (MOST_POINTS + 1)])],
    ids=lambda text: text[:14],
)
def test_a_malformed_sketch_gets_one_sentence(sketch):
    headers = {"Content-Type": "application/json"}
    reply = client().post("/api/svg", content=f'{{"sketch": {sketch}}}', headers=headers)
    assert reply.status_code == 422
    assert reply.text.startswith("The studio cannot take that: ") and len(reply.text) < 150


def test_the_command_names_a_busy_port_and_a_missing_model(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = CliRunner().invoke(main, ["studio", "--port", str(busy.getsockname()[1])])
    assert result.exit_code == 1 and "choose another --port" in result.output
    for option in ("--network", "--face"):
        result = CliRunner().invoke(main, ["studio", "--port", "0", option, str(tmp_path / "no")])
        assert result.exit_code == 1 and "no such file" in result.output
