"""Serving a run's pages to one person on this machine, and to no other site or user."""

import asyncio
import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from samefacts.errors import SamefactsError
from samefacts.store.browsing import DecisionIndex
from samefacts.store.store import Store

_LOOPBACK = "127.0.0.1"


def serve(folder: Path, *, port: int, browser: bool) -> None:
    """Print the viewer's address, and serve until Ctrl-C.

    Raises:
        SamefactsError: The folder holds no run, or the port cannot be used.
    """
    with Store.open(folder, write=False):
        pass
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise SamefactsError(f"--port: cannot listen on port {port}: {cause}. Choose another.") from error
    with listener, suppress(KeyboardInterrupt):
        token, origin = secrets.token_urlsafe(24), f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        print(f"{origin}/?token={token}", flush=True)
        print(
            "Anyone on this machine who has that address can read the run. Ctrl-C ends it.", file=sys.stderr
        )
        index = DecisionIndex()
        index.read_ahead(folder)
        # These take most of a second to import, in which the address is out and the store is being read.
        from samefacts.viewer.pages import Pages
        from samefacts.viewer.routes import Viewer, listen

        viewer = Viewer(Pages(folder, token, index), token)
        if browser:
            # A browser that runs in the terminal does not return until it is closed.
            opening = f"{origin}/?token={viewer.ticket()}"
            threading.Thread(target=webbrowser.open, args=[opening], daemon=True).start()
        asyncio.run(listen(viewer, listener))
