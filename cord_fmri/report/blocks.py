"""What a page is made of. A string is a paragraph: of plain text, unless it is Markup."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

_MOST_WORDS = 97  # in an `Opening`; it leaves room for "Take care:" within 100 words
_LINK = Markup('<a href="{}">{}</a>')
_NUMBER = re.compile(r"[-<]?\d[\d,.]*%?($| \()|n/a$|$")


@dataclass(frozen=True)
class Picture:
    svg: bytes
    title: str
    caption: str
    suffix: str  # with `entities`, it names the figure's file
    entities: Mapping[str, str] = field(default_factory=dict)

    @property
    def inches(self) -> float:
        """The figure's width."""
        return float(self.svg.partition(b' width="')[2].partition(b"pt")[0]) / 72


@dataclass(frozen=True)
class Table:
    """A table whose cells are already formatted as text. The first column heads the rows."""

    columns: Mapping[str, Sequence[str]]
    about: str = ""  # stands above the table, and explains its terms
    marked: Collection[int] = ()  # the rows that stand out

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def classes(self) -> list[str]:
        """Each column's class in the style sheet: none for numbers, and "long" for sentences."""
        return [
            ""
            if all(map(_NUMBER.match, cells))
            else "text long"
            if any(len(cell) > 45 and not isinstance(cell, Markup) for cell in cells)
            else "text"
            for cells in self.columns.values()
        ]


@dataclass(frozen=True)
class Prose:
    """Text to copy into a paper, with the works that it cites."""

    text: str
    references: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]


class Folded(Section):
    """A part that opens on a click. It is printed only if it is open."""


Block = str | Picture | Table | Prose | Folded


@dataclass(frozen=True)
class Opening:
    """The summary at the top of an analysis, in under 100 words and without our own terms."""

    headline: str
    lines: Sequence[str]
    warning: str = ""  # the gravest concern

    @property
    def shown(self) -> list[str]:
        """The lines that fit within the word limit. The page's sections cover the rest."""
        lines = list(self.lines)
        while lines and len(" ".join([self.headline, *lines, self.warning]).split()) > _MOST_WORDS:
            lines.pop()
        return lines


@dataclass(frozen=True)
class Article:
    """One analysis on a page."""

    name: str
    entities: Mapping[str, str]
    opening: Opening
    sections: Sequence[Section]

    @property
    def title(self) -> str:
        """The entities in words, such as "Task rest, atlas Power264"."""
        words = ", ".join(f"{key} {label}" for key, label in self.entities.items() if key != "sub")
        return words[:1].upper() + words[1:]


def page_link(person: str, out_dir: Path, analysis: str) -> str:
    """A person's name, as a link to an analysis on their page if they have one."""
    address = f"{quote(person)}.html#{quote(analysis)}"
    return _LINK.format(address, person) if (out_dir / f"{person}.html").exists() else person


def file_links(lead: str, out_dir: Path, files: Mapping[str, Path]) -> Markup:
    """A sentence with a link to each of these files that exists."""
    links = [
        _LINK.format(quote(path.relative_to(out_dir).as_posix()), text)
        for text, path in files.items()
        if path.exists()
    ]
    return Markup("{}: {}.").format(lead, Markup(", ").join(links)) if links else Markup()


def with_swatch(name: str, colour: str) -> Markup:
    return Markup('<i style="background: {}"></i>{}').format(colour, name)
