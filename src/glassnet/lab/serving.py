"""Starting the lab's server."""

import secrets
import socket
from collections.abc import Callable

import psutil
import uvicorn

from glassnet.errors import GlassnetError, require_whole
from glassnet.lab.server import make_app
from glassnet.lab.state import Lab
from glassnet.storage.hub import ModelFiles

USUAL_PORT = 8642


def _listen(host: str, port: int | None) -> socket.socket:
    require_whole("The port", port or 0, 0, 65535)
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        raise GlassnetError(
            f"Cannot use port {port}: {error.strerror}. Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small replies wait 40 ms
    return listener


def _own_address() -> str:
    """This computer's address on its network, or failing that its name."""
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    found = [
        x.address
        for name in up
        for x in psutil.net_if_addrs().get(name, [])
        if x.family == socket.AF_INET
    ]
    return next((x for x in found if not x.startswith(("127.", "169.254."))), socket.gethostname())


def serve(
    port: int | None,
    share: bool,
    models: list[str],
    shows_solutions: bool,
    announce: Callable[[str, str | None], None],
) -> None:
    """`announce` gets the host's link and the class's, once they can be opened."""
    for name in models:
        ModelFiles(name)  # the host hears of a misspelt name now, and not a student later
    token = secrets.token_urlsafe(12) if share else None
    app = make_app(Lab(share, models, shows_solutions), token)
    with _listen("0.0.0.0" if share else "127.0.0.1", port) as listener:
        rest = f":{listener.getsockname()[1]}/" + (f"?token={token}" if share else "")
        announce(f"http://127.0.0.1{rest}", f"http://{_own_address()}{rest}" if share else None)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", timeout_graceful_shutdown=1, timeout_keep_alive=60
        )
        uvicorn.Server(config).run([listener])
