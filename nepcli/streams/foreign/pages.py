"""Saved web pages: the article, without menus, scripts or markup."""

import logging
import warnings

from nepcli.errors import import_extra
from nepcli.streams.foreign.decoding import Text
from nepcli.streams.foreign.parts import Notes, Part
from nepcli.streams.foreign.settings import ImportSettings


def read_page(text: Text, settings: ImportSettings, notes: Notes) -> Part:
    page = text.whole().replace("\0", "")
    with warnings.catch_warnings(action="ignore"):  # about proxies, and nothing is fetched here
        trafilatura = import_extra("trafilatura", "html")
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    tree = trafilatura.load_html(page)
    if tree is None:  # it turns down a fragment such as <p>…</p>
        tree = trafilatura.load_html(f"<html><body>{page}</body></html>")
    title = article = ""
    if tree is not None:
        title = " ".join(tree.findtext("head/title", "").split())
        article = trafilatura.extract(tree, include_comments=False) or ""
    fields = {"text": "\n".join(filter(None, map(str.strip, article.split("\n"))))}
    return Part(text.name, [(0, fields | {"title": title} if title else fields)])
