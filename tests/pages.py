"""Reading a report as its reader would."""

import re
from html import unescape
from xml.etree import ElementTree


def words(page):
    """The text of a page, without its markup."""
    body = page.read_text(encoding="utf-8").partition("<body>")[2].partition("<script>")[0]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def figure_texts(path):
    return [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]


def figures(folder):
    """The kinds of figure in a folder."""
    return {path.stem.rpartition("_")[2] for path in (folder / "figures").iterdir()}
