"""A participants file of 24 people, and their scans."""

import numpy as np
import pandas as pd

SUBJECTS = [f"{number:02}" for number in range(1, 25)]
IDS = [f"sub-{subject}" for subject in SUBJECTS]
PATIENT = np.arange(24) % 2 == 1
MODEL = "diagnosis + age + site"


def clean():
    return pd.DataFrame(
        {
            "participant_id": IDS,
            "diagnosis": np.where(PATIENT, "patient", "control"),
            "age": [f"{age:.1f}" for age in np.random.default_rng(0).uniform(20, 60, 24)],
            "site": np.repeat(list("ABC"), 8),
        }
    )


def changed(column, row, value):
    table = clean()
    table.loc[row, column] = value
    return table


def scans_of(people, sessions="", **quality):
    figures = {"mean_fd": np.nan, "minutes_kept": np.nan, **quality, "session": sessions}
    return pd.DataFrame(figures, pd.Index(people, name="participant_id"))
