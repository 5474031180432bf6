import numpy as np
import pandas as pd
import pytest

from cord_fmri import InputError
from cord_fmri.files.cells import read_columns
from cord_fmri.files.tsv import read_tsv, to_numbers
from cord_fmri.files.writing import write_table

TEXT = "id\tage\tiq\tgood_runs\tsite\n01\t21.5\t100\t1,2\tNA\n02\tn/a\t-3\tn/a\tZürich\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["01", "02"],
        "age": [21.5, np.nan],
        "iq": [100, -3],
        "good_runs": ["1,2", None],
        "site": ["NA", "Zürich"],
    }
)


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "table.tsv").write_bytes(text.encode(encoding))
        return tmp_path / "table.tsv"

    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("1,2", '"1,2"').replace("\t", ",").replace("\n", "\r\n"),
        "sep=;\n" + TEXT.replace("\t", ";").replace(".", ",").replace("n/a", ""),
        "\n" + TEXT.replace("\t", " \t ").replace("\n", "\t\t\n\t\t\n"),
    ],
)
def test_a_spreadsheets_save_reads_alike_and_only_what_is_asked_is_converted(saved, text, encoding):
    path = saved(text, encoding)
    pd.testing.assert_frame_equal(read_tsv(path, ["age", "iq", "absent"]), EXPECTED)
    np.testing.assert_array_equal(
        to_numbers(read_tsv(path), ["iq", "age"], path).T, EXPECTED[["iq", "age"]].T
    )
    assert read_columns(path)["good_runs"] == ["1,2", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\tb\n1\t2\n3\tx\n", "column 'b', data row 2, holds 'x'"),
        ("a\tb\n1\tinf\n", "column 'b', data row 1, holds 'inf'"),
        ("a\tb\n1\t1_2\n", "holds '1_2'"),
        ("a\tb\n1\tTrue\n", "holds 'True'"),
        ("a\tb\n1\t1,234\n", "ambiguous"),
        ("a\tb\n1.5\t1,5\n", "mixes decimal"),
        ("a\tb\n1\t2\n3\n", "line 3, has 1 cell where line 1 has 2"),
        ("a\tb\n1\t2\t3\n", "line 2, has 3 cells"),
        ("My study\t\na\tb\n1\t2\n", "remove any title"),
        ("My study\na,b\n1,2\n", "remove any title"),
        ("a\tb\tb\n1\t2\t3\n", "more than one column named 'b'"),
        ("A\tb\n1\t2\n", "no column 'a'. Did you mean A"),
        ('a\tb\n"1\t2\n', "quotation mark"),
        ("\n\n", "is empty"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=f"table.tsv.*{cause}"):
        to_numbers(read_tsv(path := saved(text), ["a", "b"]), ["a"], path)


@pytest.mark.parametrize("seed", range(10))
def test_our_tables_come_back_by_the_shortcut_and_without_it(tmp_path, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(np.round(rng.standard_normal((6, 3)), 5), columns=["-x", "NA", "1"])
    table = table.mask(rng.random(table.shape) < 0.2).assign(count=rng.integers(-9, 9, 6))
    table["name"] = rng.choice(np.array(["01", "NA", "=1+1", "1e3", "é", None]), 6).tolist()
    table = table.astype({"name": "str"})
    write_table(path := tmp_path / "table.tsv", table)
    for text in (path.read_text("utf-8"), path.read_text("utf-8").replace("name", '"name"')):
        path.write_text(text, "utf-8")
        pd.testing.assert_frame_equal(read_tsv(path, lambda name: name != "name"), table)
