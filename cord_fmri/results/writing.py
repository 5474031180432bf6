"""Making the content of output files, under the names that the schema gives them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.result import Clustering
from cord_fmri.files.atomic import Files
from cord_fmri.files.json_files import json_bytes
from cord_fmri.files.stamps import digest
from cord_fmri.files.writing import Table, matrix_bytes, table_bytes
from cord_fmri.inputs.names import Entities
from cord_fmri.results.label_images import LabelImage, colour_tables
from cord_fmri.results.network_tables import clusters_table, networks_table, nodes_table
from cord_fmri.results.packing import Packed, triangle
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.replacing import checksums
from cord_fmri.results.schema import DSEG_SIDECAR, OUTPUTS


@dataclass(frozen=True)
class Writer:
    """Collects one result's files in memory. `output` is a key of `schema.OUTPUTS`.

    The `optional` outputs are `packed`, for an `arrays.npz`. With `everything` they also get
    files of their own, and each table gets a sidecar.
    """

    entities: Entities
    common: dict[str, Any]  # for every sidecar
    everything: bool = False
    optional: frozenset[str] = frozenset()
    metadata: dict[str, Any] = field(default_factory=dict)  # what is particular to some files
    files: Files = field(default_factory=dict)  # the standard files, which are always written
    extras: Files = field(default_factory=dict)  # the sidecars, and the files of --outputs all
    packed: dict[str, Packed] = field(default_factory=dict)  # by the names that files would have

    def name(self, output: str, extension: str | None = None) -> str:
        return OUTPUTS[output].name(self.entities, extension)

    def named(self, **entities: str) -> "Writer":
        return replace(self, entities={**self.entities, **entities})

    def described(self, **metadata: Any) -> "Writer":
        return replace(self, metadata=self.metadata | metadata)

    def described_by(self, fit: Clustering) -> "Writer":
        """Add to the sidecars those of a fit's details that start with a capital."""
        return self.described(**{key: fit.details[key] for key in fit.details if key[0].isupper()})

    def file(self, output: str, content: bytes, extension: str | None = None) -> None:
        name = self.name(output, extension)
        (self.packed if output in self.optional else self.files)[name] = content
        if output in self.optional and self.everything:
            self.extras[name] = content

    def sidecar(self, output: str, always: bool = False) -> None:
        if always or self.everything or output == "probability":  # BIDS asks for its LabelMap
            about = {"Description": OUTPUTS[output].description, **self.common, **self.metadata}
            self.extras[self.name(output, ".json")] = json_bytes(about)

    def details(self, output: str) -> None:
        """Pack `metadata` under the name of an output's sidecar, whether or not that is written."""
        self.packed[self.name(output, ".json")] = json_bytes(self.metadata)

    def table(self, output: str, *parts: Table) -> None:
        self.file(output, table_bytes(*parts))
        self.sidecar(output)

    def array(self, output: str, values: NDArray[Any]) -> None:
        self.packed[self.name(output) + ".npy"] = values

    def matrix(
        self, output: str, values: Floats, names: Sequence[str], rows: Sequence[str] | None = None
    ) -> None:
        """Add a series or a matrix. A matrix is symmetric, unless `rows` names its rows."""
        is_series, is_optional = OUTPUTS[output].layout == "series", output in self.optional
        if self.everything or not is_optional:
            content = matrix_bytes(values, names, None if is_series else rows or names)
            (self.extras if is_optional else self.files)[self.name(output)] = content
            self.sidecar(output)
        # The group level reads everybody's correlations several times, and text is slow.
        if is_optional or (output == "correlation" and "sub" in self.entities):
            self.array(output, values.astype(np.float32) if is_series else triangle(values))
            self.packed[self.name(output) + ".columns"] = json.dumps(list(names)).encode()

    def segmentation(
        self, output: str, table: Table, image: LabelImage | None, labels: Integers | None = None
    ) -> None:
        """Add a label image and its `table`: one row per region, or with `labels` per cluster."""
        self.described(**DSEG_SIDECAR).table(output, table)
        if image and (labels is None or output not in self.optional):
            self.file(output, image.encoded(table, labels), image.extension)
        elif image and self.everything:  # Python makes it from the regions' image when asked
            self.extras[self.name(output, image.extension)] = image.encoded(table, labels)

    def clustering(
        self, found: Clustering, named: NamedLabels, regions: Table, image: LabelImage | None
    ) -> None:
        """Add the files of the method that the `seg` entity names, all but its estimate.

        `image` shows the regions. Entries of `found.details` named in `OUTPUTS` are written too.
        """
        writer = self.described_by(found)
        writer.table("nodes", nodes_table(named, found.confidence, regions))
        writer.details("nodes")
        writer.array("labels", found.labels.astype(np.int32))
        for output in sorted(found.details.keys() & OUTPUTS.keys()):
            if OUTPUTS[output].layout == "table":
                writer.table(output, found.details[output])
            else:
                writer.matrix(output, found.details[output], regions["name"].tolist())
        table = clusters_table(named, regions)
        writer.segmentation("clusters", table, image, found.labels)
        if self.everything and image and image.extension == ".nii.gz":
            for output, content in colour_tables(table).items():
                self.extras[self.name(output)] = content

    def measures(self, named: NamedLabels, measured: Mapping[str, Floats], regions: Table) -> None:
        """Add the networks' measures, which `measured` has by their names."""
        self.table("networks", networks_table(named, measured))
        self.matrix("network_matrix", measured["matrix"], named.names)
        by_region = {name: regions[name] for name in ("index", "name")}
        self.table("participation", by_region | {"participation": measured["participation"]})

    def finished(self, output: str, made_of: object = None, **record: Any) -> Files:
        """Return all the files. Their record, which is the sidecar of `output`, comes last.

        With `made_of`, the record gets a "Fingerprint": a hash of that and of the standard files.
        """
        self.extras.pop(self.name(output, ".json"), None)
        listed = checksums(self.files | self.extras)
        if made_of:
            record["Fingerprint"] = digest(made_of, [listed[name] for name in sorted(self.files)])
        outputs = "all" if self.everything else "standard"
        self.described(**record, Outputs=outputs, Files=listed).sidecar(output, always=True)
        return self.files | self.extras
