"""What a page is made of, and its HTML. A string is a paragraph: of text, unless Markup."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


@dataclass
class Picture:
    suffix: str
    entities: dict[str, str]  # what tells it from the analysis's other pictures
    title: str
    caption: str
    svg: bytes
    inches: float
    # Set as the page is written. With neither `source` nor `packed`, it only links to the file.
    link: str = ""
    source: str = ""
    packed: str = ""


@dataclass(frozen=True)
class PageTable:
    """Its cells are written out already. The first of a row is the row's heading."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Collection[str] = ()  # the others hold numbers
    marked: Collection[int] = ()  # rows that stand out
    note: str = ""
    prose_columns: Collection[str] = ()  # of the text columns, those that wrap even on a phone

    @property
    def classes(self) -> list[str]:
        """Of each column, for the style sheet."""
        kinds = dict.fromkeys(self.text_columns, "text")
        kinds |= dict.fromkeys(self.prose_columns, "text long")
        return [kinds.get(heading, "") for heading in self.headings]


@dataclass(frozen=True)
class Prose:
    """Text to copy into a paper, with the works that it cites."""

    text: str
    references: list[str]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]


class Folded(Section):
    """It opens on a click, and in print."""


Block = str | Picture | PageTable | Prose | Folded


@dataclass(frozen=True)
class Article:
    """One analysis. Its opening has questions as titles, each with its answer."""

    name: str
    entities: Mapping[str, str]
    opening: Sequence[Section]
    sections: Sequence[Section]


TEMPLATES = Environment(
    loader=PackageLoader("cord_fmri.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters["kind"] = lambda block: type(block).__name__


def pictures_in(blocks: Sequence[Block | Section]) -> list[Picture]:
    found = []
    for block in blocks:
        if isinstance(block, Picture):
            found.append(block)
        elif isinstance(block, Section):
            found += pictures_in(block.blocks)
    return found


def link(text: str, file: str, place: str = "") -> Markup:
    """`file` is from the output folder, and `place` names an analysis on a page."""
    address = quote(file) + (f"#{quote(place)}" if place else "")
    return Markup('<a href="{}">{}</a>').format(address, text)


def file_links(lead: str, out_dir: Path, files: dict[str, Path]) -> Markup:
    """A sentence with a link to each of these files that exists."""
    links = [
        link(text, path.relative_to(out_dir).as_posix())
        for text, path in files.items()
        if path.exists()
    ]
    return Markup("{}: {}.").format(lead, Markup(", ").join(links))


def with_swatch(name: str, colour: str) -> Markup:
    dot = '<svg class="swatch" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="{}"/></svg>{}'
    return Markup(dot).format(colour, name)
