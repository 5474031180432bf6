"""Reading back our own tables, whose layout is known and whose names may look like numbers."""

from pathlib import Path

import pandas as pd

from cord_fmri.errors import InputError
from cord_fmri.tables.numerals import unescaped
from cord_fmri.tables.text import require_content

_TEXT = ("Node", "name", "cluster_name", "network", "retest", "clustered", "subject")


def read_written(path: Path) -> pd.DataFrame:
    require_content(path)
    try:
        table = pd.read_csv(
            path, sep="\t", dtype=dict.fromkeys(_TEXT, str), na_values="n/a", keep_default_na=False
        )
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Run the analysis again.") from None
    for name in table.columns.intersection(list(_TEXT)):
        table[name] = table[name].map(unescaped, na_action="ignore")
    return table.rename(columns=unescaped)
