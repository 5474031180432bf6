import io

import numpy as np
from matplotlib.figure import Figure

from cord_fmri.report.drawing.heatmap import draw_matrix


def test_clusters_come_first_unusable_variables_never_and_names_are_text():
    R = np.arange(36).reshape(6, 6) / 36
    names = ["alone", r"$\nonsense$", "gone", "c", "d", "e"]
    figure = Figure()
    ax = figure.subplots()
    image = draw_matrix(ax, R, np.array([0, 2, -1, 1, 2, 1]), names=names)
    figure.savefig(io.BytesIO())
    order = [3, 5, 1, 4, 0]
    np.testing.assert_array_equal(image.get_array(), R[np.ix_(order, order)])
    assert [label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()] == [
        names[i] for i in order
    ]
