"""Run the sidecar under waitress, on one port."""

import errno
import getpass
import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
import webbrowser
from urllib.parse import quote

import waitress

from ngcellboost.errors import InputError
from ngcellboost.project.folder import Project
from ngcellboost.sidecar.app import LARGEST_BODY, create_app
from ngcellboost.sidecar.context import Sidecar
from ngcellboost.workflows.annotators import admit_host, serving_on, sign_in_link
from ngcellboost.workflows.workbench import Workbench

log = logging.getLogger(__name__)

PORTS_TRIED = 50
THREADS = 24


def serve(
    project: Project,
    host: str = "127.0.0.1",
    port: int | None = None,
    *,
    open_browser: bool = True,
    brain: str | None = None,
    annotator: str | None = None,
) -> None:
    """Print a sign-in link, and serve until interrupted. With `brain`, the link opens that brain's review.

    Without a `port` it takes the one in the settings or, if that is in use, the next free one.
    """
    settings, name = project.settings.server, annotator or _login_name()
    moving = port is None and "port" not in settings.model_fields_set and not settings.public_url
    with (
        Workbench(project) as bench,
        _listen(host, settings.port if port is None else port, PORTS_TRIED if moving else 1) as listener,
        Sidecar(bench) as sidecar,
        serving_on(project, listener.getsockname()[1]),
    ):
        bound, port = listener.getsockname()[:2]
        where = ipaddress.ip_address(bound)
        hosts = {host, bound} if where.is_loopback else {host, bound, *_own_names()}
        shown = socket.gethostname() if where.is_unspecified else f"[{host}]" if ":" in host else host
        address, landing = f"http://{shown}:{port}", f"&brain={quote(brain)}" if brain else ""
        printed, once = admit_host(bench.store, name)
        # A busy moment queues a few requests, which is no cause for a warning.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        # Saving yields the interpreter at each statement, and by default waits 5 ms to get it back.
        sys.setswitchinterval(0.001)
        server = waitress.create_server(
            create_app(sidecar, hosts),
            sockets=[listener],
            threads=THREADS,
            connection_limit=500,
            asyncore_use_poll=True,
            # Flask refuses an oversized body with a sentence. This limit is for what is far beyond that.
            max_request_body_size=4 * LARGEST_BODY,
            outbuf_overflow=16 << 20,
            ident="ngcellboost",
        )
        if not where.is_loopback:
            log.warning(
                "Other machines can reach this port, and it does not encrypt: see docs/team.md for TLS."
            )
        if moving and port != settings.port:
            log.warning(
                "Port %s is in use, so this is port %s: change it in earlier invitations.",
                settings.port,
                port,
            )
        log.info("Serving %s until you press Ctrl+C. This link signs in %s:", project.root, name)
        print(sign_in_link(settings.public_url or address, printed) + landing, flush=True)
        if open_browser and _has_screen():
            threading.Thread(
                target=webbrowser.open, args=[sign_in_link(address, once) + landing], daemon=True
            ).start()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        try:
            server.run()
        finally:
            server.close()


def _listen(host: str, first: int, tries: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in range(first, first + tries):
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(
                    f"Cannot listen on {host} port {port} ({error.strerror}): give another --host or --port."
                ) from None
    raise InputError(f"Port {first} is in use: stop what is running there, or give another --port.")


def _own_names() -> set[str]:
    names = {socket.gethostname(), socket.getfqdn()}
    try:
        return names | {str(found[4][0]) for found in socket.getaddrinfo(socket.gethostname(), None)}
    except OSError:
        return names


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("This account has no login name: give --annotator NAME.") from None


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in the terminal."""
    return sys.platform in ("darwin", "win32") or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))
