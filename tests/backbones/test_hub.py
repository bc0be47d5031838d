import logging
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants
from safetensors.torch import save, save_file

from task2vec.backbones import download_size, hub, load_backbone
from task2vec.errors import Task2VecError
from tests.backbones.hub_cache import hub_folder  # noqa: F401
from tests.factories import random_network

NAME = "test_resnet.r160_in1k"

pytestmark = pytest.mark.usefixtures("hub_folder")


@pytest.fixture
def hub_at(monkeypatch):
    def point_at(port):
        template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    return point_at


@pytest.fixture
def requests(hub_at):
    """Serve one model on loopback, and list the requests for it."""
    content, seen = save(random_network("test_resnet").state_dict()), []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if NAME in self.path else 404)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", '"tag"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

        def log_message(self, *_):
            seen.append(self.command)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub_at(server.server_port)
        yield seen
        server.shutdown()


@pytest.mark.parametrize("name", [NAME, "test_resnet", f"timm/{NAME}", f"hf-hub:timm/{NAME}"])
def test_every_spelling_of_a_timm_name(hub_folder, name):  # noqa: F811
    path = hub_folder(f"timm/{NAME}") / "model.safetensors"
    save_file(random_network("test_resnet").state_dict(), path)
    backbone = load_backbone(name)
    assert (backbone.hub_name, backbone.preprocessing.view.size) == (NAME, 160)
    assert backbone.weights_hash == load_backbone(path).weights_hash


def test_a_download_is_announced_and_happens_once(requests, caplog):
    size = download_size(NAME)
    with caplog.at_level(logging.INFO, "task2vec"):
        load_backbone(NAME)
    assert f"Downloading timm/{NAME} ({size / 1e6:.0f} MB)." in caplog.text
    assert requests.count("GET") == 1
    requests.clear()
    load_backbone(NAME)
    assert (download_size(NAME), requests) == (0, [])


def test_an_unknown_repository(requests):
    with pytest.raises(Task2VecError, match="nobody/model is neither a file nor a model"):
        load_backbone("nobody/model")


def test_no_network_is_one_error_without_retries(hub_at, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub_at(closed.getsockname()[1])
        with pytest.raises(Task2VecError, match=f"Cannot download timm/{NAME}.*refused"):
            load_backbone(NAME)
    assert "Retry" not in caplog.text


def test_a_silent_hub_is_waited_for_once(hub_at, monkeypatch):
    monkeypatch.setattr(hub, "_SECONDS_TO_ANSWER", 0.2)
    monkeypatch.setattr(hub, "_silent_until", 0.0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub_at(silent.getsockname()[1])
        assert download_size(NAME) == 0
        with pytest.raises(Task2VecError, match=r"Cannot download.*timed out a moment ago"):
            load_backbone("resnet18.tv_in1k")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (NAME, "HF_HUB_OFFLINE is set"),
        ("resnet18.tv_in1", "Did you mean 'resnet18.tv_in1k'"),
        ("resnet_18", "Did you mean 'resnet18'"),
        ("resnet-eighteen", "Unknown model or file"),
        ("runs/best.pt", "There is no file runs/best.pt"),
        ("./absent", "There is no file absent"),
        ("", "is a folder with no model.safetensors"),
    ],
)
def test_what_cannot_be_had(name, message):
    with pytest.raises(Task2VecError, match=message):
        load_backbone(name)
