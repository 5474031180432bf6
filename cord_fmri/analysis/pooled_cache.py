"""What pooling adds to a subject, and keeping it for as long as the template stays the same."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cord_fmri.analysis.cohort import Member, Study
from cord_fmri.analysis.network_files import NetworkTables
from cord_fmri.analysis.scores import TableRow
from cord_fmri.clustering.arrays import Integers
from cord_fmri.files.array_cache import keep_arrays, read_arrays
from cord_fmri.files.code_stamp import code_stamp
from cord_fmri.files.stamps import digest
from cord_fmri.results.ledger import staged_files, staged_path


@dataclass(frozen=True)
class Additions:
    """All but the staged files. Sessions go by their labels."""

    labels: dict[str, Integers] = field(default_factory=dict)
    networks: dict[str, NetworkTables] = field(default_factory=dict)
    scores: list[TableRow] = field(default_factory=list)
    lines: dict[str, str] = field(default_factory=dict)  # for the end of the subject's tables


def keep_additions(study: Study, member: Member, added: Additions, staging: Path) -> None:
    files = {name: path.read_bytes() for name, path in staged_files(staging).items()}
    about = vars(added) | {"sizes": {name: len(content) for name, content in files.items()}}
    text = json.dumps(about, default=lambda array: array.tolist())
    contents = {"about": text.encode(), "files": b"".join(files.values())}
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in contents.items()}
    keep_arrays(study.cache_file(member, "pooled"), arrays | {"key": _key(study, member)})


def recall_additions(study: Study, member: Member, staging: Path) -> Additions | None:
    """Stage the files that were kept, if this template and these results made them."""
    kept = read_arrays(study.cache_file(member, "pooled"))
    if kept.get("key") != _key(study, member):
        return None
    about = json.loads(kept["about"].tobytes())
    # A cache can arrive in a copied folder, so it has no say outside this subject's.
    folder = f"sub-{member.subject}/"
    if not all(name.startswith(folder) and ".." not in name for name in about["sizes"]):
        return None
    contents = np.split(kept["files"], np.cumsum(list(about["sizes"].values()), dtype=int))
    for name, content in zip(about["sizes"], contents[:-1], strict=True):
        staged_path(staging, name).write_bytes(content.data)
    labels = {session: np.array(values) for session, values in about["labels"].items()}
    networks = {
        session: NetworkTables(names, np.array(measures), np.array(matrix))
        for session, (names, measures, matrix) in about["networks"].items()
    }
    return Additions(labels, networks, about["scores"], about["lines"])


def _key(study: Study, member: Member) -> str:
    return digest(study.template_digest, member.version, code_stamp("analysis.pooled"))
