"""Keeps web pages on other sites from using the server through a browser on this machine.

Such a page can send a request straight to 127.0.0.1, and then the Origin header names its site. It can also
point its own name at 127.0.0.1 (DNS rebinding), and then the Host header names its site.
"""

import ipaddress
from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import urlsplit

from nepcli.errors import shorten
from nepcli.serving.bodies import Refused


class AllowedHosts:
    def __init__(self, names: Iterable[str], any_host: bool) -> None:
        """`any_host` is for a server that other machines reach, by names that it cannot know."""
        self._names = {_name_in(name) for name in names} - {""}
        self._any_host = any_host

    def check(self, host: str | None, origin: str | None) -> None:
        if host and not self._any_host:
            name = _name_in(host)
            if name != "localhost" and name not in self._names and not _is_address(name):
                raise _forbidden(f"this server does not answer to the name {shorten(host)}.")
        if origin and origin.partition("://")[2] != host and _name_in(origin) not in self._names:
            raise _forbidden(f"this server does not answer web pages from {shorten(origin)}.")


def _forbidden(cause: str) -> Refused:
    return Refused(f"{cause} To allow it, start nep serve with --allow-host NAME.", HTTPStatus.FORBIDDEN)


def _name_in(address: str) -> str:
    """For example, "example.org" for both "Example.org:8000" and "https://example.org"."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
