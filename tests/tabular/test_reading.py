import random

import numpy as np
import pandas as pd
import pytest

from cord_fmri.errors import InputError
from cord_fmri.tabular.layout import ROW_NAMES
from cord_fmri.tabular.reading import numbers, read_table
from cord_fmri.tabular.variables import read_square

VALUES = [[1.5, -2.25, 3000.5], [0.125, 5.0, -6.5], [7.5, 0.008, 9.75]]
CSV = "a,b,c\n1.5,-2.25,3000.5\n0.125,5,-6.5\n7.5,8e-3,9.75\n"
BODY = CSV.split("\n", 1)[1]
GERMAN = CSV.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", "   ").replace("\n", " \n "),
    "spaces and tabs": CSV.replace(",", " \t", 3).replace(",", " "),
    "spaces, decimal commas": GERMAN.replace(";", " "),
    "padded": CSV.replace(",", " , "),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands points": GERMAN.replace("3000", "3.000"),
    "thousands commas": CSV.replace("3000.5", '"3,000.5"'),
    "thousands spaces": GERMAN.replace("3000", "3\u202f000"),
    "minus sign": CSV.replace("-", "\u2212"),
    "titles": "Results, spring\nExported by,me\n\n" + CSV,
    "padded title": "Results,,\n,,\n" + CSV,
    "title over spaces": "The results of the spring\n" + CSV.replace(",", " "),
    "separator hint": "sep=;\n" + GERMAN,
    "trailing separators": CSV.replace("\n", ",,\n"),
    "empty first column": "," + CSV.replace("\n", "\n,"),
    "empty middle column": CSV.replace(",", ",,"),
    "empty rows": CSV.replace("\n", "\n,,\n \n"),
    "comments": "# made by hand\n" + CSV + "# the end\n",
    "numpy header": "# " + CSV.replace(",", " "),
    "afni header": "#a\t#b\t#c\n" + BODY.replace(",", "\t"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_alike_however_it_was_saved(read, way, header):
    expected = pd.DataFrame(VALUES, columns=["a", "b", "c"])
    pd.testing.assert_frame_equal(read(SAVED[way], header=header), expected, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive(read, encoding):
    assert read(CSV.replace("a", "Précunéus").encode(encoding)).columns[0] == "Précunéus"


@pytest.mark.parametrize("text", [BODY, BODY.replace(",", " "), GERMAN[6:], "Title\n" + BODY])
def test_a_table_without_names_keeps_its_first_row(read, text):
    frame = read(text)
    assert frame.to_numpy().tolist() == VALUES
    assert list(frame) == ["1", "2", "3"]
    assert not frame.attrs["header"]


@pytest.mark.parametrize("separator", " ,\t")
@pytest.mark.parametrize("title", ["Resting state", "Subject 01", "Study 12, wave 2", "TR:\t2"])
def test_a_short_title_over_a_wide_table_is_no_header(read, title, separator):
    values = np.arange(30).reshape(3, 10) + 0.5
    text = pd.DataFrame(values).to_csv(sep=separator, header=False, index=False)
    np.testing.assert_array_equal(read(f"{title}\n{text}"), values)


@pytest.mark.parametrize("names", ["0,1,2", "1,2,3", "2001,2002,2101", "time,4,2"])
def test_region_numbers_are_a_header(read, names):
    assert list(read(f"{names}\n{BODY}")) == names.split(",")
    assert len(read(f"{names}\n{BODY}", header=False)) == 4


@pytest.mark.parametrize("first", ["0,0,0", "n/a,n/a,n/a", "oops,2.5,1.5", "3,1,1"])
def test_an_odd_first_row_of_values_is_no_header(read, first):
    assert len(read(f"{first}\n{BODY}")) == 4


@pytest.mark.parametrize("mark", ["n/a", "NA", "NaN", "#N/A"])
def test_a_censored_row_keeps_its_place(read, mark):
    frame = read(f"a\tb\n{mark}\t{mark}\n1\t\n{mark}\t{mark}\n", header=True)
    np.testing.assert_array_equal(frame, [[np.nan, np.nan], [1, np.nan], [np.nan, np.nan]])


def test_text_stays_text(read):
    frame = read('name\tcode\tnote\nLeft, upper\t1_2\t\n"two\nlines"\t3_4\tn/a\n')
    assert frame["name"].tolist() == ["Left, upper", "two\nlines"]
    assert frame["code"].tolist() == ["1_2", "3_4"]
    assert frame["note"].isna().all()
    assert read("name\nLeft thalamus\nRight thalamus\n").shape == (2, 1)


@pytest.mark.parametrize(
    "text",
    ['"a" "b"\n"1" 0.5 2\n"2" 1.5 3\n', ",a,b\nx,0.5,2\ny,1.5,3\n", "a\tb\nx\t.5\t2\ny\t1.5\t3"],
)
def test_row_names_do_not_shift_the_columns(read, text):
    frame = read(text)
    assert list(frame) == [ROW_NAMES, "a", "b"]
    assert frame["a"].tolist() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (b"PK\x03\x04\x00\x00\x81\x8d" * 9, "binary"),
        ("/annex/objects/MD5E-s12--ab.tsv\n", "datalad get"),
        ("version https://git-lfs.github.com/spec/v1\n", "datalad get"),
        (CSV + "1,2\n", "line 5, has 2 cells"),
        (CSV + "1,2,3,4\n", "line 5, has 4 cells"),
        ("a,b\n" + BODY, "line 2, has 3 cells"),
        (CSV + '1,2,"3\n4,5,6\n', "quotation mark"),
        (CSV.replace("b", " a"), "more than one column named 'a'"),
        ("a;b\n1,234;5\n2,345;6\n", "'1,234' could mark decimals or thousands"),
        ("a;b\n1,5;1.234\n2,5;6\n", "mixes decimal commas"),
        pytest.param("1," * 100_002, "100,000 columns", id="wide"),
        pytest.param("1 " * 100_002, "100,000 columns", id="wide with spaces"),
        pytest.param("1\n" * 1_000_001, "1,000,000 lines", id="long"),
    ],
)
def test_a_bad_table_is_refused_with_its_name_and_the_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"table\.txt.*{cause}"):
        read(content)


def test_values_are_not_taken_for_a_promised_header(read):
    with pytest.raises(InputError, match="not a header"):
        read(BODY, header=True)


def test_paths_without_a_table(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**30)
    causes = {"link": "datalad get", "none": "does not exist", ".": "not a file", "huge": "256 MB"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / name)


@pytest.mark.parametrize("cell", ["#DIV/0!", "inf", "5 mm"])
def test_numbers_names_the_cell_that_is_none(read, cell):
    frame = read(CSV.replace(",5,", f",{cell},"))
    assert numbers(frame, ["c", "a"], "t.csv").tolist() == [[row[2], row[0]] for row in VALUES]
    with pytest.raises(InputError, match=f"t.csv: column 'b', data row 2, holds '{cell}'"):
        numbers(frame, ["a", "b"], "t.csv")
    with pytest.raises(InputError, match=r"no column 'A'\. Did you mean a"):
        numbers(frame, ["A"], "t.csv")


@pytest.mark.thorough
def test_real_tables_read_as_pandas_reads_them(shared_data):
    paths = [*shared_data.glob("confounds/*/*.tsv"), *shared_data.glob("other*/**/*.tsv")]
    assert paths
    for path in paths:
        expected = pd.read_csv(path, sep="\t", dtype=float)
        pd.testing.assert_frame_equal(read_table(path), expected, rtol=1e-10, atol=1e-15)


@pytest.mark.thorough
def test_damaged_tables_give_a_table_or_our_error(read):
    rng = random.Random(0)
    junk = [
        *(bytes([byte]) for byte in b"\t\n\r ,;|\"'#.-e_09\0\xff"),
        b"n/a",
        b"# ",
        "²٣".encode(),
    ]
    texts = [text.encode() for text in SAVED.values() if isinstance(text, str)]
    outcomes = set()
    for _ in range(2000):
        content = bytearray(rng.choice(texts))
        for _ in range(rng.randint(1, 5)):
            start = rng.randint(0, len(content))
            content[start : start + rng.choice([0, 1, 3, 40])] = rng.choice([*junk, b""])
        try:
            frame = read(bytes(content), header=rng.choice([None, True, False]))
            assert numbers(frame, frame.columns, "table.txt").shape == frame.shape
            outcomes.add("table")
        except InputError as error:
            assert "table.txt" in str(error)
            outcomes.add("error")
    assert outcomes == {"table", "error"}


@pytest.mark.parametrize("name", ["PCC é", "Île", "µ", "痕产", "a\u00a0b"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    (path := tmp_path / "t.tsv").write_text(f"name\tx\n{name}\t\u22121.5\nb\t2\n", "utf-8")
    assert read_table(path).to_dict("list") == {"name": [name, "b"], "x": [-1.5, 2]}


@pytest.mark.parametrize("codes", ["7203,6758,9984", "1.0,10.0,2.0"])
def test_numeric_codes_in_any_order_are_a_header(tmp_path, codes):
    (path := tmp_path / "t.csv").write_text(f"{codes}\n0.1,0.2,0.3\n0.5,0.4,0.1\n")
    assert list(read_table(path)) == codes.split(",")


@pytest.mark.parametrize("spelling", ["%r", "%.18e", "%.6f", "%+.3f", "%16.7E", "%.25f"])
@pytest.mark.parametrize("separator", "\t,; ")
def test_numbers_are_read_to_the_last_bit(read, spelling, separator):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((30, 5)) * 10.0 ** rng.integers(-20, 25, (30, 5))
    values[3, 1] = np.nan
    cells = [[spelling % value for value in row] for row in values.tolist()]
    frame = read("\n".join(map(separator.join, cells)), header=False)
    np.testing.assert_array_equal(frame, [list(map(float, row)) for row in cells])


@pytest.mark.parametrize("cell", ["true", "false", "[2]", '"1_0"', "1e999"])
def test_what_json_would_take_is_no_number(read, cell):
    with pytest.raises(InputError, match="not a finite number"):
        numbers(read(CSV.replace(",5,", f",{cell},")), ["b"], "t.csv")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("empty", [[0], [1], [4], [0, 2, 3]])
def test_an_empty_column_without_a_header_shifts_no_other(read, caplog, separator, empty):
    table = pd.DataFrame(np.arange(18).reshape(3, 6) + 0.5, columns=list("123456"))
    table.iloc[:, empty] = np.nan
    text = table.to_csv(sep=separator, header=False, index=False)
    pd.testing.assert_frame_equal(read(text), table)
    assert f"nothing in column {empty[0] + 1}" in caplog.text


@pytest.mark.parametrize("absent", [[], [0], [2]])
@pytest.mark.parametrize("fill", [" ", "0", "NaN"])
def test_the_tab_that_starts_a_row_of_3droistats_is_no_column(read, absent, fill):
    """AFNI, src/3dROIstats.c, with -quiet, -numROI and -zerofill."""
    values = np.arange(18).reshape(3, 6) - 2.5
    values[:, absent] = 0 if fill == "0" else np.nan
    rows = ([fill if i in absent else f"{mean:f}" for i, mean in enumerate(row)] for row in values)
    text = "".join("\t".join(["", *row]) + "\n" for row in rows)
    np.testing.assert_array_equal(read(text), values)


def test_a_legend_beside_a_narrow_table_leaves_it_its_header(read):
    frame = read("x,y,,,\n3.5,2,,key,1\n1.5,4,,key,2\n1.5,6,,key,3\n")
    assert frame.to_dict("list") == {"x": [3.5, 1.5, 1.5], "y": [2, 4, 6]}


@pytest.mark.parametrize("text", [BODY.replace(",", ",,"), BODY.replace("\n", ",\n")])
def test_spacers_and_trailing_separators_are_no_columns(read, caplog, text):
    assert read(text).to_numpy().tolist() == VALUES
    assert not caplog.text


def test_a_matrix_without_a_header_keeps_its_numbering_past_an_empty_variable(tmp_path):
    (path := tmp_path / "matrix.csv").write_text("1,,0.2,0.3\n,,,\n0.2,,1,0.4\n0.3,,0.4,1\n")
    matrix = read_square(path)
    assert matrix.names == ["1", "3", "4"]
    assert matrix.values.tolist() == [[1, 0.2, 0.3], [0.2, 1, 0.4], [0.3, 0.4, 1]]
