"""A shape for each network, so that colour is never all that tells two apart."""

from cord_fmri.report.drawing.choice import AnyResults, sessions_and_parts
from cord_fmri.report.drawing.style import (
    GREY,
    INK,
    SHAPES,
    Style,
    lightness,
    networks_by_size,
)
from cord_fmri.results.palette import ALONE, NamedLabels

MOST_NAMED = 20
UNNAMED_STYLES: dict[str, Style] = {
    "Other clusters": {"marker": "o", "ms": 3, "mfc": "white", "mec": GREY, "mew": 0.6},
    "Singleton": {"marker": "o", "ms": 1.8, "mfc": ALONE, "mew": 0},
    "Unusable": {"marker": "x", "ms": 3, "mec": INK, "mew": 0.6},
}


def network_styles(results: AnyResults, method: str) -> dict[str, Style]:
    """A marker for each of the largest networks of any session, by name."""
    found = []
    having = [session for session in sessions_and_parts(results) if method in session.methods]
    for place, session in enumerate(having):
        networks = session.named_labels(method)
        sizes = networks.sizes
        found += [
            (-sizes[label], place, networks.names[label], networks.colours[label])
            for label in networks_by_size(networks)
        ]
    # While there is room for all of the first session's networks, none gives way to a later one's.
    few = sum(place == 0 for _, place, _, _ in found) <= MOST_NAMED
    colours: dict[str, str] = {}
    for *_, name, colour in sorted(found, key=lambda entry: (few and entry[1] > 0, entry)):
        colours.setdefault(name, colour)
    return _markers(dict(list(colours.items())[:MOST_NAMED]))


def _markers(colours: dict[str, str]) -> dict[str, Style]:
    """Hand out shapes. Networks that must share one differ in lightness, which all can see."""
    taken: dict[str, list[float]] = {shape: [] for shape in SHAPES}
    styles: dict[str, Style] = {}
    for name, colour in colours.items():
        light = lightness(colour)
        gaps = {
            shape: min((abs(light - other) for other in others), default=2)
            for shape, others in taken.items()
        }
        shape = max(gaps, key=gaps.__getitem__)
        taken[shape].append(light)
        size = {"s": 3.9, "D": 3.5, "*": 6.2, "o": 4.3}.get(shape, 4.8)
        styles[name] = {"marker": shape, "ms": size, "mfc": colour, "mec": INK, "mew": 0.25}
    return styles


def key_entries(styles: dict[str, Style], used: set[str]) -> dict[str, Style]:
    return {name: style for name, style in (styles | UNNAMED_STYLES).items() if name in used}


def colour_entries(networks: NamedLabels) -> dict[str, Style]:
    """The key of a picture that shows the largest networks by colour alone."""
    square = {"marker": "s", "ms": 5.5, "mec": INK, "mew": 0.25}
    return {
        networks.names[label]: square | {"mfc": networks.colours[label]}
        for label in networks_by_size(networks)[:MOST_NAMED]
    }
