"""What pooling adds to a subject, and keeping it for as long as the template stays the same."""

import json
from dataclasses import dataclass, field

import numpy as np

from cord_fmri.analysis.group.cohort import Member, Study
from cord_fmri.analysis.subject.network_files import NetworkTables
from cord_fmri.analysis.subject.scores import TableRow
from cord_fmri.clustering.arrays import Integers
from cord_fmri.files.array_cache import keep_arrays, read_arrays
from cord_fmri.files.stamps import digest


@dataclass(frozen=True)
class Additions:
    """All but the files. Sessions go by their labels."""

    labels: dict[str, Integers] = field(default_factory=dict)
    networks: dict[str, NetworkTables] = field(default_factory=dict)
    scores: list[TableRow] = field(default_factory=list)
    lines: dict[str, str] = field(default_factory=dict)  # for the end of the subject's tables


def keep_additions(study: Study, member: Member, added: Additions) -> None:
    text = json.dumps(vars(added), default=lambda array: array.tolist())
    arrays = {"key": _key(study, member), "json": np.frombuffer(text.encode(), np.uint8)}
    keep_arrays(study.cache_file(member, "pooled"), arrays)


def recall_additions(study: Study, member: Member) -> Additions | None:
    """What was kept, if this template and these results made it."""
    kept = read_arrays(study.cache_file(member, "pooled"))
    if kept.get("key") != _key(study, member):
        return None
    added = json.loads(kept["json"].tobytes())
    labels = {session: np.array(values) for session, values in added["labels"].items()}
    networks = {
        session: NetworkTables(names, np.array(measures), np.array(matrix))
        for session, (names, measures, matrix) in added["networks"].items()
    }
    return Additions(labels, networks, added["scores"], added["lines"])


def _key(study: Study, member: Member) -> str:
    return digest(study.template_fingerprint, member.version)
