"""A subject's page and the group's, as files."""

import base64
from collections.abc import Iterator, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from cord_fmri.inputs.names import stem
from cord_fmri.report.blocks import Article, Block, Picture, Section
from cord_fmri.report.pages.subject import subject_article
from cord_fmri.results.group import GroupResults
from cord_fmri.results.subject import Results


def subject_page(found: Sequence[Results], figures: bool = False) -> dict[str, bytes]:
    """The page of one subject's analyses, and any figure files, by their paths in the folder."""
    return _files(f"sub-{found[0].subject}", list(map(subject_article, found)), figures)


def group_page(found: Sequence[GroupResults], figures: bool = False) -> dict[str, bytes]:
    """The page of the group's analyses, and any figure files, by their paths in the folder."""
    from cord_fmri.report.pages.group import group_article  # late: only it needs Matplotlib's axes

    return _files("group", list(map(group_article, found)), figures)


def _files(owner: str, articles: Sequence[Article], figures: bool) -> dict[str, bytes]:
    files = {}
    for article in articles if figures else ():
        for shown in _pictures(article.sections):
            name = f"{stem({**article.entities, **shown.entities})}_{shown.suffix}"
            files[f"{owner}/figures/{name}.svg"] = shown.svg
    page = _template().render(title=owner, articles=articles)
    return files | {f"{owner}.html": page.encode(errors="backslashreplace")}


def _pictures(blocks: Sequence[Block | Section]) -> Iterator[Picture]:
    for block in blocks:
        if isinstance(block, Picture):
            yield block
        elif isinstance(block, Section):
            yield from _pictures(block.blocks)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("cord_fmri.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["zip"] = zip
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("page.html")
