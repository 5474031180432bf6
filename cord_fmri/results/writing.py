"""Making the content of output files, under the names that the schema gives them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.clustering.agreement import dice, overlap
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.result import Clustering
from cord_fmri.files.atomic import Files
from cord_fmri.files.json_files import json_bytes
from cord_fmri.files.writing import Table, matrix_bytes, table_bytes
from cord_fmri.inputs.names import Entities
from cord_fmri.results.label_images import LabelImage, fsleyes_table, workbench_table
from cord_fmri.results.packing import Packed, pack, triangle
from cord_fmri.results.palette import NamedLabels, atlas_networks
from cord_fmri.results.replacing import checksums
from cord_fmri.results.schema import DSEG_SIDECAR, OUTPUTS, PACKED

PLACE_COLUMNS = ["index", "name", "x", "y", "z", "coverage"]


@dataclass(frozen=True)
class Writer:
    """Collects one result's files in memory. `output` is a key of `schema.OUTPUTS`.

    A subject's outputs that are not standard are packed into an `arrays.npz`. With `everything`,
    they also get files of their own, and each table gets a sidecar.
    """

    entities: Entities
    common: dict[str, Any]  # for every sidecar
    everything: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)  # what is particular to some files
    standard: bool | None = None  # overrules the schema
    files: Files = field(default_factory=dict)
    packed: dict[str, Packed] = field(default_factory=dict)  # by the names that files would have
    extras: set[str] = field(default_factory=set)  # the files that are not standard

    def named(self, **entities: str) -> "Writer":
        return replace(self, entities={**self.entities, **entities})

    def described(self, **metadata: Any) -> "Writer":
        return replace(self, metadata=self.metadata | metadata)

    def described_by(self, fit: Clustering) -> "Writer":
        """Add to the sidecars those of a fit's details that start with a capital."""
        return self.described(**{key: fit.details[key] for key in fit.details if key[0].isupper()})

    def file(self, output: str, content: bytes, extension: str | None = None) -> None:
        name = OUTPUTS[output].name(self.entities, extension)
        if self._is_standard(output):
            self.files[name] = content
        else:
            self.packed[name] = content
            self._extra(name, content)

    def sidecar(self, output: str, always: bool = False) -> None:
        name = OUTPUTS[output].name(self.entities, ".json")
        if always or self.everything or output == "probability":  # BIDS asks for its LabelMap
            about = {"Description": OUTPUTS[output].description, **self.common, **self.metadata}
            self.files[name] = json_bytes(about)
            self.extras.add(name)

    def details(self, output: str) -> None:
        """Pack what is particular to an output's sidecar, for Python to read."""
        self.packed[OUTPUTS[output].name(self.entities, ".json")] = json_bytes(self.metadata)

    def table(self, output: str, columns: Table) -> None:
        self.file(output, table_bytes(columns))
        self.sidecar(output)

    def packed_table(self, output: str, columns: Table) -> None:
        self.packed[OUTPUTS[output].name(self.entities)] = table_bytes(columns)

    def array(self, output: str, values: NDArray[Any]) -> None:
        self.packed[OUTPUTS[output].name(self.entities) + ".npy"] = values

    def matrix(
        self, output: str, values: Floats, names: Sequence[str], rows: Sequence[str] | None = None
    ) -> None:
        """Add a series, or a matrix. That is symmetric, unless `rows` names its rows."""
        name, is_series = OUTPUTS[output].name(self.entities), OUTPUTS[output].layout == "series"
        standard = self._is_standard(output)
        if standard or self.everything:
            self.files[name] = matrix_bytes(values, names, None if is_series else rows or names)
            self.extras.update(() if standard else [name])
            self.sidecar(output)
        # The group level reads everybody's correlations several times, and text is slow.
        if not standard or (output == "correlation" and "sub" in self.entities):
            self.array(output, values.astype(np.float32) if is_series else triangle(values))
            self.packed[f"{name}.columns"] = json.dumps(list(names)).encode()

    def segmentation(
        self,
        output: str,
        table: pd.DataFrame,
        image: LabelImage | None,
        labels: Integers | None = None,
    ) -> None:
        """Add a label image and its `table`, which has a row a region, or a row a label."""
        self.described(**DSEG_SIDECAR).table(output, table)
        if image and (labels is None or self._is_standard(output)):
            self.file(output, image.encoded(table, labels), image.extension)
        elif image and self.everything:  # Python makes it from the regions' image when asked
            name = OUTPUTS[output].name(self.entities, image.extension)
            self._extra(name, image.encoded(table, labels))

    def clustering(
        self, found: Clustering, named: NamedLabels, regions: pd.DataFrame, image: LabelImage | None
    ) -> None:
        """Add the files of the method that the `seg` entity names, all but its estimate.

        `image` is that of the regions. A detail of the fit that is named as an output becomes it.
        """
        details, labels, writer = found.details, found.labels, self.described_by(found)
        nodes: dict[str, Any] = {column: regions[column] for column in PLACE_COLUMNS}
        nodes |= {
            "cluster": np.where(labels >= 0, labels + 1, np.nan),
            "cluster_name": np.array([*named.names, None], dtype=object)[labels],
            "network": regions["network"],
        }
        if found.confidence is not None:
            nodes["confidence"] = found.confidence
        writer.table("nodes", nodes)
        writer.details("nodes")
        writer.array("labels", labels.astype(np.int32))
        for output in sorted(details.keys() & OUTPUTS.keys()):
            if OUTPUTS[output].layout == "table":
                writer.table(output, details[output])
            else:
                writer.matrix(output, details[output], regions["name"].tolist())
        table = _cluster_table(named, atlas_networks(regions))
        writer.segmentation("clusters", table, image, labels)
        if self.everything and image and image.extension == ".nii.gz":
            for output, make in (("fsleyes", fsleyes_table), ("workbench", workbench_table)):
                self._extra(OUTPUTS[f"{output}_colours"].name(self.entities), make(table))

    def measures(
        self, named: NamedLabels, measured: Mapping[str, Floats], regions: pd.DataFrame
    ) -> None:
        """Add the networks' measures, which `measured` has by their names."""
        columns = {
            "cluster": np.arange(len(named.names)) + 1,
            "cluster_name": np.array(named.names, object),
            "size": named.sizes,
            **{name: measured[name] for name in ("within", "between", "segregation")},
        }
        self.table("networks", columns)
        self.matrix("network_matrix", measured["matrix"], named.names)
        by_region = {name: regions[name] for name in ("index", "name")}
        self.table("participation", by_region | {"participation": measured["participation"]})

    def archives(self, entities: Sequence[Entities]) -> None:
        """Write what is packed, in an archive for each of these sessions.

        Whatever lies in none of their folders goes into the first by name.
        """
        names = sorted(OUTPUTS["arrays"].name(own) for own in entities)
        by_folder = {name.rpartition("/")[0]: name for name in names}
        members: dict[str, dict[str, Packed]] = {name: {} for name in names}
        for name, value in self.packed.items():
            folder, _, member = name.rpartition("/")
            members[by_folder.get(folder, names[0])][member] = value
        self.files.update({name: pack(members[name]) for name in names})
        for own in entities:
            replace(self, entities=own).sidecar("arrays")

    def finished(self, output: str, **record: Any) -> Files:
        """All the files, and last their record, which is the sidecar of `output`."""
        name = OUTPUTS[output].name(self.entities, ".json")
        self.files.pop(name, None)
        listed = checksums(self.files)
        outputs = "all" if self.everything else "standard"
        self.described(**record, Outputs=outputs, Files=listed).sidecar(output, always=True)
        return self.files

    def standard_checksums(self) -> list[str]:
        """The checksums that tell these results from others, whatever --outputs is."""
        standard = {name: self.files[name] for name in self.files.keys() - self.extras}
        return list(checksums(standard).values())

    def _is_standard(self, output: str) -> bool:
        if self.standard is not None:
            return self.standard
        return output not in PACKED or "sub" not in self.entities

    def _extra(self, name: str, content: bytes) -> None:
        if self.everything:
            self.files[name] = content
            self.extras.add(name)


def _cluster_table(clusters: NamedLabels, known: NamedLabels | None) -> pd.DataFrame:
    labels, count = clusters.labels, len(clusters.names)
    networks, scores = np.full(count, None), np.full(count, np.nan)
    if known:
        shared = overlap(labels, known.labels)
        rows = np.flatnonzero(shared.any(axis=1))
        best = shared[rows].argmax(axis=1)
        networks[rows] = np.array(known.names, dtype=object)[best]
        scores[rows] = dice(labels, known.labels)[rows, best]
    columns = {"index": np.arange(count) + 1, "name": clusters.names, "color": clusters.colours}
    return pd.DataFrame(
        columns | {"size": clusters.sizes, "network": networks, "network_dice": scores}
    )
