"""The methods paragraph of a contrast, and the works that it cites."""

from collections.abc import Iterator

from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.subject.measures import LEAST_WITHIN
from cord_fmri.errors import counted
from cord_fmri.report.text.references import cited_in
from cord_fmri.report.text.words import joined, networks_of, phrase, span
from cord_fmri.results.contrast import ContrastResults, meanings


def describe_contrast(contrast: ContrastResults) -> tuple[str, list[str]]:
    """The paragraph, as plain text, and its references."""
    text = " ".join([*_measures(contrast), *_model(contrast), *_inference(contrast)])
    return text, cited_in(text, contrast.group.settings["atlas"])


def adjustments(contrast: ContrastResults) -> Iterator[str]:
    """What was added to the formula unasked."""
    if adjusted := contrast.record["AdjustedFor"]:
        parts = (f"{name} ({', '.join(columns)})" for name, columns in adjusted.items())
        change = "the change in " if contrast.change else ""
        yield f"The model was adjusted for {change}{joined(parts)}."
    if contrast.balance["motion"].isna().all():
        yield "Head motion was not known, and so not adjusted for."


def _measures(contrast: ContrastResults) -> Iterator[str]:
    yield "Connectivity was Fisher's z of Pearson's correlation of the denoised series."
    if methods := contrast.tests["method"].unique().tolist():
        yield (
            f"For {joined(_whose(method) for method in methods)}, it was averaged within each "
            "network, between it and all others, and between each two, with negative values kept. "
            "Segregation was within minus between, divided by within (Chan et al., 2014) or by "
            f"{LEAST_WITHIN} where that was larger."
        )
    if set(methods) - {"atlas"}:
        yield (
            "A person's own networks were found in each half of the session and measured in the "
            "other; their sizes were those of the whole session."
        )


def _whose(method: str) -> str:
    return f"each person's {networks_of(method)}" if method in METHODS else phrase(method)


def _model(contrast: ContrastResults) -> Iterator[str]:
    record = contrast.record
    outcome = "Each measure and edge of the first session"
    if contrast.change:
        outcome = "The change in each measure and edge from session " + " to ".join(contrast.change)
    terms = f"the terms {joined(record['Terms'])}" if record["Terms"] else "an intercept"
    yield (
        f"{outcome} was fitted by least squares in {_participants(contrast)}, with {terms}. The "
        f"tested term was {contrast.term} ({meanings(contrast)})."
    )
    yield from adjustments(contrast)
    if left_out := contrast.left_out:
        yield f"The model left out {counted(len(left_out), 'participant')} with missing data."


def _participants(contrast: ContrastResults) -> str:
    """A test is of those who have its measure."""
    tables, total = (contrast.tests, contrast.edges), contrast.record["N"]
    sizes = {size for table in tables for size in table["n"][table["p"].notna()].unique()}
    each = f" ({span(sizes, ',.0f')} for each test)" if sizes - {total} else ""
    return counted(total, "participant") + each


def _inference(contrast: ContrastResults) -> Iterator[str]:
    record, blocks = contrast.record, contrast.record["Blocks"]
    shuffles = "sign flips" if contrast.term == "intercept" else "permutations"
    yield (
        f"Two-sided p values were corrected by the largest statistic in {record['Permutations']:,} "
        f"{shuffles} of the residuals (Freedman and Lane, 1983; Winkler et al., 2014), over "
        f"{contrast.tests['p'].count():,} tests of network measures as one family and "
        f"{contrast.edges['p'].count():,} tests of edges as another."
    )
    if blocks > 1:
        within = ", and permutations stayed within them" if shuffles == "permutations" else ""
        yield (
            f"Participants formed {blocks} blocks by site or amount of data. Standard errors "
            f"allowed each block its own variance{within}."
        )
    yield (
        "Edges were also tested at a false discovery rate (Benjamini and Hochberg, 1995), and by "
        "the network-based statistic (Zalesky et al., 2010) on the number of connected edges with "
        f"two-sided p < {record['ComponentThreshold']['p']}."
    )
