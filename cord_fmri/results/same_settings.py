"""Refusing to join results that were not made alike, at the group level or in a table."""

from collections import defaultdict
from typing import Any

from cord_fmri.errors import InputError, listing
from cord_fmri.results.subject import Results


def check_same_settings(results: list[Results]) -> None:
    """Refuse one analysis's results if its subjects differ in version or options."""
    made = f"The results for {results[0].name} in {results[0].out_dir} were made with different"
    versions = [subject.record["Software"]["cord_fmri"] for subject in results]
    if difference := _difference(results, versions):
        raise InputError(
            f"{made} versions of cord_fmri: {difference}. Run the participant level again for "
            "everybody, with one version."
        )
    options = [_options(subject) for subject in results]
    # These two only matter where they led to other scans: they may just have settled a doubt.
    chosen: dict[str, list[Any]] = {
        "session_label": [
            [session.entities.get("ses") for session in subject.sessions] for subject in results
        ],
        "space": [subject.entities.get("space") for subject in results],
    }
    differences = [
        f"{option.replace('_', '-')} is {difference}"
        for option in options[0]
        if (difference := _difference(results, [own.get(option) for own in options]))
        and (option not in chosen or _difference(results, chosen[option]))
    ]
    if differences:
        raise InputError(
            f"{made} settings: {'; '.join(differences)}. Run the participant level again with one "
            "set, or give the group level subjects that agree with --participant-label."
        )


def _difference(results: list[Results], values: list[Any]) -> str:
    """Who has which value; empty if all have the same."""
    users = defaultdict(list)
    for subject, value in zip(results, values, strict=True):
        users[str(value)].append(f"sub-{subject.subject}")
    if len(users) == 1:
        return ""
    return ", but ".join(f"{value:.60} for {listing(who, 4)}" for value, who in users.items())


def _options(results: Results) -> dict[str, Any]:
    selection = results.record["Selection"]
    return results.settings | {
        "output_format": results.record["FormatVersion"],
        "session_label": " ".join(selection["sessions"]) or None,
        "space": selection["space"],
        "bids_filter_file": sorted((key, sorted(labels)) for key, labels in selection["filters"])
        or None,
    }
