"""Downloading, against a stand-in for the hub on this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import assert_refused, command, command_json, tiny_model

import glassnet as gn


@pytest.fixture(params=["hub", "mirror"])
def hub(tmp_path, request):
    """A mirror answers a missing file with a bare 404."""
    gn.save(tiny_model(), tmp_path / "files")
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            path = tmp_path / "files" / self.path.rpartition("/")[2]
            owner = self.path.split("/")[1]
            error = {"gated": "GatedRepo", "good": None if path.is_file() else "EntryNotFound"}.get(
                owner, "RepoNotFound"
            )
            data = b"" if error else path.read_bytes()
            self.send_response({None: 200, "GatedRepo": 403}.get(error, 404))
            headers = {
                "X-Repo-Commit": "a" * 40,
                "ETag": hashlib.sha1(data).hexdigest(),
                "Content-Length": len(data),
            }
            if error:
                bare = request.param == "mirror" and error != "GatedRepo"
                headers = {} if bare else headers | {"X-Error-Code": error}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield (
            {
                "HF_ENDPOINT": address,
                "HF_HOME": str(tmp_path),
                "HF_HUB_CACHE": str(tmp_path / "cache"),
                "HF_HUB_OFFLINE": "0",
            },
            asked,
        )
        server.shutdown()


def test_size_needs_no_weights_and_a_cached_model_needs_no_network(hub):
    env, asked = hub
    assert (
        command_json("lm", "size", "good/tiny", env=env)["parameters"]
        == tiny_model().count_parameters()
    )
    assert not any("safetensors" in path for path in asked)
    first = command_json("lm", "explain", "--model", "good/tiny", env=env)
    asked.clear()
    assert command_json("lm", "explain", "--model", "good/tiny", env=env) == first
    assert asked == []


@pytest.mark.parametrize(
    ("name", "message"), [("gated/tiny", "is gated"), ("nobody/tiny", "Check the spelling")]
)
def test_a_gated_or_misspelt_model(hub, name, message):
    assert_refused(command("lm", "explain", "--model", name, env=hub[0]), message)
