"""Atlases as their makers distribute them."""

import logging
import struct

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2.cifti2_axes import BrainModelAxis, SeriesAxis

from cord_fmri import InputError, extract_timeseries
from cord_fmri.inputs import encoding
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.atlas_files import resolve_atlas
from cord_fmri.inputs.settings import Regions

AFFINE = nib.affines.from_matvec(2.0 * np.eye(3), [-4, -4, -4])
LABELS = np.int16(1 + np.indices((4, 4, 4))[0])
VALUES = np.random.default_rng(0).standard_normal((4, 4, 4, 5)).astype(np.float32)
BOLD, MEANS = nib.Nifti1Image(VALUES, AFFINE), VALUES.mean(axis=(1, 2), dtype=float).T
NAMES = ["Précuneus_L", "NA", "3b", "Area_4"]


def rows(template, names=NAMES, first=1):
    return "".join(template.format(i=i, name=name) + "\n" for i, name in enumerate(names, first))


def image(path, labels=LABELS):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(labels, AFFINE).to_filename(path)
    return path


def regions(atlas, table=None):
    return load_atlas(resolve_atlas(Regions(str(atlas), table))).rois


def labelled(folder, text, labels=LABELS, encoding="utf-8"):
    (folder / "table").write_bytes(text.encode(encoding))
    return regions(image(folder / "atlas.nii", labels), folder / "table")


def fsl_xml(kind, first):
    """FSLeyes' manual, "Atlases": a probabilistic atlas's summary image holds the index plus 1."""
    labels = rows('<label index="{i}" x="40" y="50" z="60">{name}</label>', first=first)
    header = f"<header><type>{kind}</type></header>"
    return (
        f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<atlas>{header}<data>{labels}</data></atlas>'
    )


TABLES = {
    "BIDS": "index\tname\n" + rows("{i}\t{name}"),
    "spreadsheet": "My atlas;;\n;;\nName;ID;\n" + rows("{name};{i};"),
    "NumPy": "# index name lobe\n" + rows("{i} {name} frontal"),
    "FSLeyes": rows("{i} 0.47059 0.07 1.00000 {name}"),
    # FreeSurfer, colortab.cpp: CTABprintASCII, and CTABprintASCIItt with a tissue type.
    "FreeSurfer's own": rows("{i:3}  {name:30}  120  18  13    0"),
    "FreeSurfer's tissues": "# TissueTypeSchema default\n#ctTType   0  unknown  0   0   0    0\n"
    + rows("{i:3}  {name:30}  120  18  13    0  -1"),
    "FreeSurfer": "#$Id: LUT $\n#No. Label Name:  R G B A\n\n0  Unknown  0 0 0 0\n#9 Old 1 2 3 0\n"
    + rows("{i}   {name}     120 18  13 0"),
    "ITK-SNAP": '# IDX -R- -G- -B- -A-- VIS MSH LABEL\n 0 0 0 0 0 0 0 "Clear Label"\n'
    + rows('  {i}  255  0  0  1  1  1  "{name}"'),
    # Workbench, OperationCiftiLabelExportTable.cxx.
    "Workbench": rows("{name}\n{i} 10 20 30 255"),
    "MRIcron": rows("{i} {name} 200{i}"),
    # ROI_MNI_V4.txt, as FieldTrip's ft_read_atlas.m quotes it.
    "AAL": rows("F{i}G\t{name}\t{i}"),
    "two columns": "A title\n" + rows("{i},{name}"),
    "names": rows("{name}"),
    "names from 0": "Background\n" + rows("{name}"),
    "FSL labels": fsl_xml("Label", 1),
    "FSL probabilities": fsl_xml("Probabilistic", 0),
    "FSL, misspelt": fsl_xml("Probabalistic", 0),
    # As nilearn's fetch_atlas_aal reads AAL's file for SPM12.
    "SPM": f"<atlas>{rows('<label><index>{i}</index><name>{name}</name></label>')}</atlas>",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("layout", TABLES)
def test_each_layout_gives_each_label_its_name(tmp_path, layout, encoding):
    found = labelled(tmp_path, TABLES[layout].replace("\n", "\r\n"), encoding=encoding)
    assert found["name"].tolist() == NAMES
    assert found["index"].tolist() == [1, 2, 3, 4]
    assert found["x"].tolist() == [-4, -2, 0, 2]


@pytest.mark.parametrize("template", ["{name}", "{i} {name}", "{i} 0.1 0.2 0.3 {name}"])
def test_names_may_hold_spaces_commas_and_numbers(tmp_path, template):
    names = ["Frontal Pole", "Temporal Gyrus, anterior", "Temporal Gyrus, posterior", "Area 4"]
    assert labelled(tmp_path, rows(template, names))["name"].tolist() == names


def test_aals_codes_are_used_where_the_image_has_them(tmp_path):
    found = labelled(tmp_path, TABLES["MRIcron"], LABELS + 2000)
    assert dict(zip(found["index"], found["name"], strict=True)) == dict(enumerate(NAMES, 2001))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (rows("{name}", NAMES[:3]), LABELS),
        (rows("{name}", [*NAMES, "Pons"]), LABELS),
        (rows("{name}"), LABELS * 10),
        ("Background\n" + rows("{name}", NAMES[:3]), LABELS),
        ("Insula 2\nPons 1\nCuneus 4\nVermis 3\n", LABELS),
        (rows("{i} 10 20 30 40 255"), LABELS),
        (rows("{i}E+00,{name}"), LABELS),
        (rows("{i}\tleft\t{name}"), LABELS),
        ("name,network\n" + rows("{name},Visual"), LABELS),
        ("<atlas><label>Pons</label></atlas>", LABELS),
        ("1 " + "word " * 55 + "1 2\n", LABELS),
    ],
)
def test_what_would_be_a_guess_is_refused_with_the_columns_we_need(tmp_path, text, labels):
    with pytest.raises(InputError, match=r"table .*\n +index,name"):
        labelled(tmp_path, text, labels)


def test_a_table_that_counts_from_the_wrong_number_is_refused(tmp_path):
    with pytest.raises(InputError, match="lacks: 4"):
        labelled(tmp_path, fsl_xml("Label", 0))


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_gordons_table_gives_networks_and_centres_but_no_names(tmp_path, ending):
    """The headings and cells by which public scripts read Gordon's Parcels.xlsx."""
    table = pd.DataFrame({"ParcelID": [1, 2, 3, 4], "Hem": "L", "Surface area (mm2)": 80.5})
    table["Centroid (MNI)"] = [f"-1{i}.5 -52.4 36" for i in range(4)]
    table["Community"] = ["Default", "SMhand", "default", "None"]
    path = tmp_path / f"Parcels.{ending}"
    (table.to_csv if ending == "csv" else table.to_excel)(path, index=False)
    for found in (regions(image(tmp_path / "gordon.nii"), path), regions(path)):
        assert found["name"].tolist() == ["ROI001", "ROI002", "ROI003", "ROI004"]
        assert found["network"].tolist() == ["Default", "SMhand", "Default", "None"]
        assert found.loc[1, ["x", "y", "z"]].tolist() == [-11.5, -52.4, 36]


def test_schaefers_table_is_found_and_gives_networks_in_any_case(tmp_path):
    names = ["7Networks_LH_Vis_1", "7networks_rh_vis_1", "7Networks_LH_Cont_pCun_1", "Pons"]
    (tmp_path / "Schaefer_order.lut").write_text(rows("{i} 0.4 0.1 0.5 {name}", names))
    found = regions(image(tmp_path / "Schaefer_order_FSLMNI152_2mm.nii.gz"))
    assert found["network"].fillna("").tolist() == ["Vis", "Vis", "Cont", ""]


def test_na_is_a_regions_name_and_rs_mark_for_no_network(tmp_path):
    (path := tmp_path / "seeds.csv").write_text("name,x,y,z,network\nNA,0,0,0,NA\n01,2,0,0,B\n")
    assert regions(path)[["name", "network"]].to_numpy().tolist() == [["NA", "NA"], ["01", "B"]]
    (path := tmp_path / "r.csv").write_text("name,x,y,z,network\nA,0,0,0,NA\nB,2,0,0,B\n")
    assert regions(path)["network"].isna().tolist() == [True, False]


def test_the_nearest_table_is_inherited_but_not_from_outside_the_dataset(tmp_path):
    root = tmp_path / "dataset"
    atlas = image(root / "tpl-A" / "anat" / "tpl-A_atlas-Mine_res-2_dseg.nii.gz")
    (root / "dataset_description.json").write_text("{}")
    for table, name, expected in [
        (tmp_path / "atlas-Mine_dseg.tsv", "outside", "ROI001"),
        (root / "atlas-Other_dseg.tsv", "other", "ROI001"),
        (root / "dseg.tsv", "any", "any1"),
        (root / "atlas-Mine_dseg.tsv", "top", "top1"),
        (root / "tpl-A" / "tpl-A_atlas-Mine_dseg.tsv", "near", "near1"),
    ]:
        table.write_text("index\tname\n" + rows("{i}\t{name}{i}", [name] * 4))
        assert regions(atlas)["name"][0] == expected


def test_only_copies_of_one_atlas_share_a_label(tmp_path):
    def label(entities):
        return resolve_atlas(Regions(str(image(tmp_path / f"{entities}_dseg.nii")))).name

    relatives = ["", "_desc-100", "_desc-200", "_scale-100", "_seg-7n", "_hemi-L", "_hemi-R"]
    relatives += ["_scale-1_desc-23", "_scale-12_desc-3"]
    assert len({label(f"atlas-Mine{more}") for more in relatives}) == len(relatives)
    assert label("tpl-A_cohort-2_res-01_atlas-Mine_desc-100") == "Mine100"
    assert label("atlas-Mine_space-B_den-32k_desc-100") == "Mine100"


def test_a_tables_radii_hold_unless_one_is_given(tmp_path):
    (path := tmp_path / "seeds.csv").write_text("x,y,z,Radius (mm)\n0,0,0,1\n0,0,0,2\n")
    centre, around = extract_timeseries(BOLD, path).to_numpy().T
    np.testing.assert_allclose(centre, VALUES[2, 2, 2])
    cross = VALUES[1:4, 2, 2].sum(0) + VALUES[2, 1:4:2, 2].sum(0) + VALUES[2, 2, 1:4:2].sum(0)
    np.testing.assert_allclose(around, cross / 7, atol=1e-6)
    np.testing.assert_allclose(extract_timeseries(BOLD, path, radius=1).T, [centre, centre])


@pytest.mark.parametrize("ending", [".img", ".hdr", ".img.gz"])
def test_a_pair_of_files_is_an_atlas_or_a_run(tmp_path, ending):
    nib.Nifti1Pair(LABELS, AFFINE).to_filename(atlas := tmp_path / f"atlas{ending}")
    nib.Nifti1Pair(VALUES, AFFINE).to_filename(bold := tmp_path / f"bold{ending}")
    np.testing.assert_allclose(extract_timeseries(bold, atlas), MEANS)


def test_images_that_cannot_be_placed_ask_for_nifti(tmp_path):
    nib.AnalyzeImage(LABELS, AFFINE).to_filename(tmp_path / "old.img")
    nib.MGHImage(LABELS, AFFINE).to_filename(tmp_path / "aseg.mgz")
    for name in ("old.img", "aseg.mgz"):
        with pytest.raises(InputError, match="Convert it to NIfTI"):
            extract_timeseries(BOLD, tmp_path / name)


@pytest.mark.parametrize("offset", [0, 348])
def test_an_offset_inside_the_header_means_its_end(tmp_path, offset, capfd):
    content = bytearray(BOLD.to_bytes())
    content[108:112] = struct.pack("=f", offset)
    (bold := tmp_path / "bold.nii").write_bytes(content)
    np.testing.assert_allclose(extract_timeseries(bold, image(tmp_path / "atlas.nii")), MEANS)
    assert logging.getLogger("nibabel.global").level == logging.NOTSET
    assert capfd.readouterr().err == ""


def cifti_1(path, values, kind, content=""):
    """Four vertices, which need no list, and two voxels. `values` is maps x grayordinates."""
    xml = f"""<CIFTI Version="1.0"><Matrix><Volume VolumeDimensions="2,1,1">
    <TransformationMatrixVoxelIndicesIJKtoXYZ UnitsXYZ="NIFTI_UNITS_MM">
    {" ".join(map(str, AFFINE.ravel()))}</TransformationMatrixVoxelIndicesIJKtoXYZ></Volume>
    <MatrixIndicesMap AppliesToMatrixDimension="0"
      IndicesMapToDataType="CIFTI_INDEX_TYPE_BRAIN_MODELS">
    <BrainModel IndexOffset="0" IndexCount="4" ModelType="CIFTI_MODEL_TYPE_SURFACE"
      BrainStructure="CIFTI_STRUCTURE_CORTEX_LEFT" SurfaceNumberOfNodes="4"/>
    <BrainModel IndexOffset="4" IndexCount="2" ModelType="CIFTI_MODEL_TYPE_VOXELS"
      BrainStructure="CIFTI_STRUCTURE_THALAMUS_LEFT">
    <VoxelIndicesIJK>0 0 0 1 0 0</VoxelIndicesIJK></BrainModel></MatrixIndicesMap>
    <MatrixIndicesMap AppliesToMatrixDimension="1" IndicesMapToDataType="CIFTI_INDEX_TYPE_{kind}">
    {content}</MatrixIndicesMap></Matrix></CIFTI>"""
    stored = np.float32(values).ravel("F").reshape(1, 1, 1, 1, 6, -1, order="F")
    old = nib.Nifti2Image(stored, None)
    old.header.extensions.append(nib.nifti1.Nifti1Extension(32, xml.encode()))
    old.to_filename(path)
    return path


def test_cifti_1_reads_as_cifti_2_and_is_written_as_it(tmp_path):
    names = rows('<Label Key="{i}">{name}</Label>', "ABC")
    table = f"<NamedMap><LabelTable>{names}</LabelTable></NamedMap>"
    atlas = cifti_1(tmp_path / "a.dlabel.nii", [[1, 1, 2, 2, 3, 3]], "LABELS", table)
    models = BrainModelAxis.from_surface(np.arange(4), 4, "CortexLeft")
    models += BrainModelAxis.from_mask(np.ones((2, 1, 1)), "ThalamusLeft", AFFINE)
    values = VALUES.reshape(-1)[:30].reshape(5, 6)
    nib.Cifti2Image(values, (SeriesAxis(0, 2, 5), models)).to_filename(tmp_path / "r.dtseries.nii")
    expected = pd.DataFrame(values.reshape(5, 3, 2).mean(axis=2, dtype=float), columns=list("ABC"))
    old_run = cifti_1(tmp_path / "old.dtseries.nii", values, "TIME_POINTS")
    for run in (tmp_path / "r.dtseries.nii", old_run):
        pd.testing.assert_frame_equal(extract_timeseries(run, atlas), expected)
    grid = load_atlas(resolve_atlas(Regions(str(atlas)))).grid
    table = pd.DataFrame({"index": [1], "name": "x", "color": "#ff0000"})
    written = nib.Cifti2Image.from_bytes(encoding.cifti(np.ones(6), grid, table))
    assert written.header.get_axis(1) == models


@pytest.mark.parametrize(
    ("headings", "cells", "radius"),
    [
        *(("x;y;z;r", "8", 8), ("X;Y;Z;R", "7,5", 7.5), ("x;y;z;r (mm)", "8", 8)),
        *(("x;y;z;r;radius", "8;6", 6), ("x;y;z;R;G;B", "255;0;0", 5), ("x;y;z;r", "0.4", 5)),
        *(("R;A;S;name", "n/a", 5), ("x;y;z;R;A;S", "9;9;9", 5)),
    ],
)
def test_r_is_a_radius_unless_a_colour_an_axis_or_a_correlation(tmp_path, headings, cells, radius):
    (path := tmp_path / "spheres.csv").write_text(f"{headings}\n10;2;3;{cells}\n20;5;6;{cells}\n")
    atlas = load_atlas(resolve_atlas(Regions(str(path))))
    assert atlas.radii.tolist() == [radius] * 2 and atlas.rois["x"].tolist() == [10, 20]
