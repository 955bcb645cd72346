"""Decide whether a request is answered at all, and set the headers that keep answers from other sites."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from flask import Response, abort, g, request

from ngcellboost.sidecar.context import bench
from ngcellboost.workflows.annotators import signed_in
from ngcellboost.workflows.sharing import may_read

LOOPBACK = ("localhost", "127.0.0.1", "::1")
OPEN_TO_ALL = ("static", "pages.sign_in", "pages.sign_in_pasted")
HEADERS = {
    # The client compiles WebAssembly and evaluates code of its own. Nothing inline runs.
    "Content-Security-Policy": (
        "script-src 'self' 'unsafe-eval'; worker-src 'self' blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
FOR_OTHER_CLIENTS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Range",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Expose-Headers": "Content-Range, Content-Length",
    "Access-Control-Max-Age": "600",
}


def cookie_name() -> str:
    """Browsers share a host's cookies among its ports, so each project names its own."""
    return f"ngcellboost-{bench().uid[:12]}"


def through_tls() -> bool:
    public = urlsplit(bench().project.settings.server.public_url or "")
    return public.scheme == "https" and public.hostname == _host_name()


def _host_name() -> str | None:
    try:
        return urlsplit(f"//{request.headers.get('Host', '')}").hostname
    except ValueError:
        return None


def admit(own_hosts: Iterable[str]) -> None:
    """Refuse a request, or note who sent it."""
    settings = bench().project.settings.server
    public = urlsplit(settings.public_url or "")
    # A page elsewhere can point a name of its own at this machine. The port is free, for SSH tunnels.
    known = {name.lower() for name in (*LOOPBACK, *own_hosts, *settings.hosts, public.hostname) if name}
    if _host_name() not in known:
        abort(403, "This server does not go by that name: add it to `hosts` under [server] in the settings.")
    if request.endpoint == "data.read_only":
        assert request.view_args is not None
        if not may_read(bench().store, request.view_args["token"], request.view_args["brain"]):
            # The client takes 403 and 404 for an empty chunk, and would show black tissue.
            abort(410, "This read-only link has ended: ask for a new one.")
        return
    if _from_another_site(public.netloc):
        abort(403, "Requests from other sites are refused: use a read-only link.")
    if request.endpoint not in OPEN_TO_ALL:
        g.annotator = signed_in(bench().store, request.cookies.get(cookie_name(), ""))
        if g.annotator is None:
            abort(
                401,
                "You are not signed in: open your invitation, or the link that `ngcellboost serve` printed.",
            )


def _from_another_site(public_host: str) -> bool:
    headers = request.headers
    if (origin := headers.get("Origin")) is not None:
        own = {
            f"{scheme}://{host}".lower()
            for scheme in ("http", "https")
            for host in (headers["Host"], public_host)
        }
        if origin.lower() not in own:
            return True
    # Following a link from a mail or a chat is the one thing that another site may cause.
    following_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not following_link


def protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if request.endpoint == "data.read_only":
        response.headers.update(FOR_OTHER_CLIENTS)
    else:
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    return response
