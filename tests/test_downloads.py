import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sketch_plugin import UserError
from sketch_plugin.downloads import fetch
from sketch_plugin.models import PRESETS, load_generator, locate


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DNNLIB_CACHE_DIR", str(tmp_path))
    (tmp_path / "downloads").mkdir()
    return tmp_path / "downloads"


@pytest.fixture
def server(tiny_model):
    data = tiny_model.read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.requests += 1
            self.send_response(404 if self.path == "/missing" else 200)
            self.send_header("Content-Type", "text/html" if self.path == "/page" else "x/y")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[:999] if self.path != "/model.pkl" else data)

    http = HTTPServer(("127.0.0.1", 0), Handler)
    http.requests, http.url = 0, f"http://127.0.0.1:{http.server_port}"
    threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
    yield http
    http.shutdown()
    http.server_close()


def test_a_url_is_downloaded_once_under_the_hosts_name(server, cache):
    url = f"{server.url}/model.pkl"
    assert load_generator(url).z_dim == load_generator(url).z_dim == 8
    assert server.requests == 1
    (file,) = cache.iterdir()
    assert file.name.startswith(hashlib.md5(url.encode()).hexdigest() + "_")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "404"), ("page", "web page"), ("cut", "failed"), ("model.pkl", "SHA-256")],
)
def test_a_failed_download_leaves_nothing(name, cause, server, cache):
    with pytest.raises(UserError, match=cause):
        fetch(f"{server.url}/{name}", sha256="0" * 64)
    assert not list(cache.iterdir())


def test_a_preset_is_found_in_the_hosts_cache(cache):
    cached = cache / f"{hashlib.md5(PRESETS['ffhq256'].encode()).hexdigest()}_any-name.pkl"
    cached.touch()
    assert locate("ffhq256") == cached


def test_paths_and_file_urls(tiny_model):
    assert locate(tiny_model.as_uri()) == tiny_model
    with pytest.raises(UserError, match=r"ffhq265: no such file.*ffhq256"):
        locate("ffhq265")


def test_a_cache_that_cannot_be_written_says_what_to_set(server, cache):
    cache.rmdir()
    cache.touch()
    with pytest.raises(UserError, match="DNNLIB_CACHE_DIR"):
        fetch(f"{server.url}/model.pkl")
