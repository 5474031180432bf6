"""Writing a page and its figure files."""

import base64
import gzip
import itertools
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from cord_fmri.files.atomic import write_text
from cord_fmri.inputs.names import stem
from cord_fmri.report.blocks import TEMPLATES, Article, Picture, pictures_in
from cord_fmri.results.ledger import staged_path

MOST_BYTES = 4_900_000
_TAG_BYTES = 300


def stage_page(staging: Path, folder: str, articles: Sequence[Article]) -> None:
    """Stage the files in `folder`/figures, and then `folder`.html."""

    def render() -> str:
        return TEMPLATES.get_template("page.html").render(title=folder, articles=articles)

    by_article = [pictures_in(article.sections) for article in articles]
    for article, pictures in zip(articles, by_article, strict=True):
        for picture in pictures:
            entities = {**article.entities, **picture.entities}
            name = f"{folder}/figures/{stem(entities)}_{picture.suffix}.svg"
            staged_path(staging, name).write_bytes(picture.svg)
            picture.link = quote(name)
    # Every analysis gets room for its first figures before any gets room for its last.
    in_turn = [
        picture for rank in itertools.zip_longest(*by_article) for picture in rank if picture
    ]
    _embed(in_turn, MOST_BYTES - len(render().encode(errors="replace")))
    write_text(staged_path(staging, f"{folder}.html"), render())


def _embed(pictures: list[Picture], room: int) -> None:
    """Plainly if all fit; otherwise compressed, for a script to unpack, as far as they do."""
    if sum(4 * len(picture.svg) // 3 + _TAG_BYTES for picture in pictures) <= room:
        for picture in pictures:
            picture.source = base64.b64encode(picture.svg).decode()
        return
    for picture in pictures:
        packed = base64.b64encode(gzip.compress(picture.svg, 6, mtime=0)).decode()
        if len(packed) + _TAG_BYTES <= room:
            picture.packed, room = packed, room - len(packed) - _TAG_BYTES
