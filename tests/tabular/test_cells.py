"""Tables of text and numbers, such as confounds, whose columns are converted when asked for."""

import numpy as np
import pytest

from cord_fmri import InputError
from cord_fmri.files.text import cell_text, read_lines
from cord_fmri.tabular.layout import known_layout, read_cells, split_table
from cord_fmri.tabular.reading import numbers

TEXT = "id\tage\tiq\tgood_runs\tsite\n01\t21.5\t100\t1,2\tNA\n02\tn/a\t-3\tn/a\tZürich\n"


def saved(folder, text, encoding="utf-8"):
    (folder / "table.tsv").write_bytes(text.encode(encoding))
    return folder / "table.tsv"


@pytest.mark.parametrize("is_header", [None, lambda cells: {"id", "age"} <= set(cells)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("1,2", '"1,2"').replace("\t", ",").replace("\n", "\r\n"),
        "sep=;\n" + TEXT.replace("\t", ";").replace(".", ",").replace("n/a", ""),
        "\n" + TEXT.replace("\t", " \t ").replace("\n", "\t\t\n\t\t\n"),
        "Each id and age\n" + TEXT,
    ],
)
def test_a_spreadsheets_save_reads_alike(tmp_path, text, encoding, is_header):
    columns = read_cells(path := saved(tmp_path, text, encoding))
    if is_header:
        lines = read_lines(path)
        columns = split_table(lines, known_layout(lines, is_header, path), path)
    np.testing.assert_array_equal(
        numbers(columns, ["iq", "age"], path), [[100, 21.5], [-3, np.nan]]
    )
    texts = [list(map(cell_text, columns[name])) for name in ("id", "good_runs", "site")]
    assert texts == [["01", "02"], ["1,2", None], ["NA", "Zürich"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\tb\n1\t2\n3\tx\n", "column 'b', data row 2, holds 'x'"),
        ("a\tb\n1\tinf\n", "column 'b', data row 1, holds 'inf'"),
        ("a\tb\n1\t1_2\n", "holds '1_2'"),
        ("a\tb\n1\tTrue\n", "holds 'True'"),
        ("a\tb\n1\t1,234\n", "ambiguous"),
        ("a\tb\n1.5\t1,5\n", "mixes decimal"),
        ("a\tb\n1\t2\n3\n", "line 3, has 1 cell where the table has 2"),
        ("a\tb\n1\t2\n1\t2\t3\n", "line 3, has 3 cells"),
        ("a\tb\tb\n1\t2\t3\n", "more than one column named 'b'"),
        ("A\tb\n1\t2\n", "no column 'a'. Did you mean A"),
        ('a\tb\n"1\t2\n', "quotation mark"),
        ("\n\n", "is empty"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"table.tsv.*{cause}"):
        numbers(read_cells(path := saved(tmp_path, text)), ["a", "b"], path)


@pytest.mark.parametrize("names", ["12345678901234567890,12345678901234567891,7", "视觉,١٢,007"])
def test_names_stay_text_whatever_their_length_or_script(tmp_path, names):
    columns = read_cells(saved(tmp_path, f"{names}\n0.1,0.2,0.3\n0.5,0.4,0.1\n"))
    assert list(columns) == names.split(",")
