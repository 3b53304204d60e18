"""The server around the application: its port, and how it ends."""

import errno
import ipaddress
import logging
import os
import signal
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack

import uvicorn

from nepcli.errors import NepError, Stopped
from nepcli.pipeline.request import Request
from nepcli.serving.app import create_app
from nepcli.serving.hosts import AllowedHosts
from nepcli.serving.model import ServedModel

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 1_000
SHUTDOWN_SECONDS = 10  # for the requests that are under way


def serve(path: str, request: Request, host: str, port: int, allowed_hosts: Sequence[str], most_bytes: int) -> None:
    """Answer requests until a signal comes."""
    with _listen(host, port) as listener:  # first, so that a busy port is reported before a slow model loads
        model = ServedModel(path, request)
        threading.Thread(target=model.watch, daemon=True).start()
        address, port = listener.getsockname()[:2]
        is_public = not ipaddress.ip_address(address).is_loopback
        hosts = AllowedHosts([host, *allowed_hosts], any_host=is_public and not allowed_hosts)
        config = uvicorn.Config(
            create_app(model, hosts, most_bytes),
            http="h11",  # unlike httptools, it limits the size of the headers
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_config=None,
            log_level="critical",  # uvicorn's own messages can quote a request
            access_log=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        if is_public:
            log.warning("other machines can reach this server, and it asks for no password")
        log.info(f"listening on http://{f'[{address}]' if ':' in address else address}:{port}. Press Ctrl-C to stop.")
        _run(uvicorn.Server(config), listener)


def _listen(host: str, port: int) -> socket.socket:
    try:
        # A name such as localhost may have two addresses. IPv4 sorts first, and more clients can reach it.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address[:2], family=family)
    except (socket.gaierror, UnicodeError):
        raise NepError(f'cannot find the address "{host}". Give --host an address of this machine.') from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise NepError(f"port {port} is in use. Stop the program that uses it, or choose another --port.") from None
        cause = os.strerror(error.errno or 0)
        raise NepError(f"cannot listen on {host}, port {port}: {cause}. Choose another --host or --port.") from None
    # Connections inherit this. Without it, the body of a reply waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    """A signal lets the requests that are under way finish. Then it ends nep as it ends any other command."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        server.should_exit = True

    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup ignores it
                undo.callback(signal.signal, number, signal.signal(number, stop))
        server.run([listener])
    if received:
        raise Stopped(received[0])
