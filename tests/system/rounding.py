import pandas as pd
from studies import read_tsv, tables


def assert_same_numbers(folder, expected):
    """Other CPUs and libraries round differently."""
    assert tables(folder).keys() == tables(expected).keys()
    for name in tables(expected):
        ours, theirs = read_tsv(folder / name), read_tsv(expected / name)
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-4, atol=1e-5, obj=str(name))
