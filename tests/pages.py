"""Drawing a report, and reading it as its reader would."""

import base64
import re
from html import unescape
from xml.etree import ElementTree

from cord_fmri.cli.app import main


def redraw(out, subject=None):
    """Draw one subject's page again, or else the group's, from the written results."""
    who = ["participant", "--participant-label", subject] if subject else ["group"]
    assert main(["absent", str(out), *who, "--reports-only", "--nprocs", "1"]) == 0
    return out / (f"sub-{subject}.html" if subject else "group.html")


def words(page, until="<script>"):
    """The text of a page, without its markup."""
    return _text(page.read_text(encoding="utf-8").partition("<body>")[2].partition(until)[0])


def opening(page):
    """The words of the first opening."""
    return _text(re.search(r'<div class="opening">(.*?)</div>', page.read_text("utf-8"), re.S)[1])


def table_rows(page, heading):
    """The rows of the first table with this column, each as a dict."""
    for table in re.findall(r"<table>.*?</table>", page.read_text(encoding="utf-8"), re.S):
        headings, *rows = (
            [_text(cell) for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.S)]
            for row in re.findall(r"<tr.*?</tr>", table, re.S)
        )
        if heading in headings:
            return [dict(zip(headings, row, strict=True)) for row in rows]
    raise AssertionError(f"no table has the column {heading}")


def figures(page):
    """Each figure's SVG, by its title."""
    found = re.findall(r'<img alt="([^"]*)" src="data:[^,]*,([^"]*)"', page.read_text("utf-8"))
    return {unescape(title): base64.b64decode(content).decode() for title, content in found}


def figure_texts(svg):
    return [node.text.strip() for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def _text(markup):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", markup)).split())
