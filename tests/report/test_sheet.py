import base64
import io
from xml.etree import ElementTree

import numpy as np
from matplotlib import colormaps
from PIL import Image

from cord_fmri.report.pages.sheet import Sheet, house_style


def test_compacting_keeps_every_colour_marker_and_word():
    values = np.random.default_rng(0).random((60, 60))
    words = 'r  =  0.123456 transform="a"'
    with house_style():
        sheet = Sheet(2)
        ax = sheet.axes(0, 0, 2, 2)
        ax.imshow(values, "RdBu_r", vmin=0, vmax=1, interpolation="none")
        ax.plot(range(7), "o", color="#123456")
        ax.plot(range(5), "o", color="#654321")
        ax.text(0, 0, words)
        root = ElementTree.fromstring(sheet.svg())
    link = root.find(".//{*}image").get("{http://www.w3.org/1999/xlink}href")
    image = Image.open(io.BytesIO(base64.b64decode(link.partition(",")[2]))).convert("RGB")
    np.testing.assert_array_equal(image, colormaps["RdBu_r"](values, bytes=True)[..., :3])
    for colour, count in (("#123456", 7), ("#654321", 5)):
        (group,) = (
            element for element in root.iterfind(".//{*}g") if colour in element.get("style", "")
        )
        assert len(group) == count
    assert words in [node.text for node in root.iterfind(".//{*}text")]
