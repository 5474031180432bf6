"""The methods paragraph of a contrast, and the works that it cites."""

from collections import Counter
from collections.abc import Iterator

from cord_fmri.analysis.subject.measures import MOST_LACKING
from cord_fmri.clustering.maps.measures import WINDOW_SECONDS
from cord_fmri.errors import counted
from cord_fmri.report.text.findings import adjustments, parts_of
from cord_fmri.report.text.references import cited_in
from cord_fmri.report.text.words import joined, span, whose_networks
from cord_fmri.results.contrast import FIXED, ContrastResults, meanings


def describe_contrast(contrast: ContrastResults) -> tuple[str, list[str]]:
    """The paragraph, as plain text, and its references."""
    text = " ".join([*_measures(contrast), *_model(contrast), *_inference(contrast)])
    return text, cited_in(text, contrast.group.settings["atlas"])


def _measures(contrast: ContrastResults) -> Iterator[str]:
    if not contrast.has("edges"):
        yield (
            f"Networks were mapped in windows of {WINDOW_SECONDS} s, so that a scan's length would "
            "not bias them. Their shares of the cortical area, each vertex's membership, and the "
            "mean correlations within and between them, measured outside the window that chose "
            "them, were averaged over the windows."
        )
        return
    yield "Connectivity was Fisher's z of Pearson's correlation of the denoised series."
    if methods := contrast.tests["method"].unique().tolist():
        yield (
            f"For {joined(map(whose_networks, methods))}, it was averaged within each network, "
            "between it and all others, and between each two, with negative values kept."
        )
        yield (
            "Segregation was within minus between, divided by within"
            + (
                " or by 0.05 where that was larger."
                if _is_permuted(contrast)
                else ", with negative values set to zero (Chan et al., 2014). Regions that over "
                f"{MOST_LACKING:.0%} of scans lacked were left out of everybody's measures, and "
                "the cohort's mean stood in for other gaps."
            )
        )
    if set(methods) - set(FIXED):
        yield (
            "A person's own networks were found in each half of the session and measured in the "
            "other; their sizes were those of the whole session."
        )


def _model(contrast: ContrastResults) -> Iterator[str]:
    record, visits = contrast.record, contrast.visits
    outcome = "Each outcome"
    if contrast.change:
        outcome = "The change in each outcome from session " + " to ".join(visits)
    elif visits:
        outcome += f" of session{'s' * (len(visits) > 1)} {joined(visits)}"
    terms = f"the terms {joined(record['Terms'])}" if record["Terms"] else "an intercept"
    within = ", estimated within people" * (len(visits) > 1 and record.get("WithinPeople", False))
    yield (
        f"{outcome} was fitted by least squares in {_participants(contrast)}, with {terms}. The "
        f"tested term was {contrast.term} ({meanings(contrast)}){within}."
    )
    yield from adjustments(contrast)
    if where := record.get("Where"):
        yield f"Scans had to meet the condition {where}."
    if reasons := Counter(why for who, why in contrast.left_out.items() if "_ses-" not in who):
        counts = "; ".join(f"{why}: {count:,}" for why, count in reasons.most_common())
        yield f"The model left out {counted(reasons.total(), 'participant')} ({counts})."


def _participants(contrast: ContrastResults) -> str:
    """Count the model's participants in words, with the range per test if some lack a measure."""
    tables, total = (contrast.tests, contrast.table(parts_of(contrast))), int(contrast.record["N"])
    sizes = {size for table in tables for size in table["n"][table["p"].notna()].unique()}
    each = f" ({span(sizes, ',.0f')} for each test)" if sizes - {total} else ""
    scans: int = contrast.record.get("Scans", total)
    return f"{scans:,} scans of " * (scans > total) + counted(total, "participant") + each


def _inference(contrast: ContrastResults) -> Iterator[str]:
    record = contrast.record
    resamples = "permutations (Freedman and Lane, 1983)"
    if not _is_permuted(contrast):
        resamples = "resamples of a wild bootstrap (Guillaume et al., 2014)"
        yield (
            "Standard errors were bias-reduced sandwich estimates (CR2; Bell and McCaffrey, 2002), "
            f"clustered by {'family' if record['Family'] else 'person'}, with Satterthwaite's "
            "degrees of freedom."
        )
        if contrast.levels[1:]:
            yield "The term was also tested as a whole by F (Pustejovsky and Tipton, 2018)."
    parts = parts_of(contrast)
    yield (
        f"Two-sided p values were corrected by the largest statistic in {record['Permutations']:,} "
        f"{resamples}, over {contrast.tests['p'].count():,} tests of network measures as one "
        f"family and {contrast.table(parts)['p'].count():,} tests of {parts} as another."
    )
    if parts == "edges":
        yield (
            "Edges were also tested at a false discovery rate (Benjamini and Hochberg, 1995), and "
            "by the network-based statistic (Zalesky et al., 2010) on the number of connected "
            f"edges with two-sided p < {record['ComponentThreshold']['p']}."
        )


def _is_permuted(contrast: ContrastResults) -> bool:
    """Whether a contrast is from release 0.2, which permuted in place of the wild bootstrap."""
    return "Blocks" in contrast.record
