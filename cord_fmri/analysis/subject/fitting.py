"""Fitting every method to one session, which sees nothing of any other."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from cord_fmri.analysis.methods import TEMPLATE, chosen_methods
from cord_fmri.analysis.naming.known_networks import NO_NETWORK
from cord_fmri.analysis.subject.observations import Observations
from cord_fmri.clustering.template import Template
from cord_fmri.errors import InputError
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.settings import Fitting
from cord_fmri.results.palette import NamedLabels, known_groups
from cord_fmri.results.provenance import template_stamp
from cord_fmri.results.template_file import NamedTemplate, read_template
from cord_fmri.signals.sessions import Session


def fit_session(
    session: Session, options: Fitting, atlas: AtlasFiles, threads: int = 1
) -> Observations:
    """Fit regions. The `threads` are not used, since these fits would round differently."""
    data = observe(session, options, chosen_template(options, session.regions, atlas))
    with refusals_placed(session):
        for method in chosen_methods(options.methods):
            data.clustering(method)
    return data


@contextmanager
def refusals_placed(session: Session) -> Iterator[None]:
    """Add to the library's refusals where the data are, which it cannot know."""
    try:
        yield
    except ValueError as error:
        where = session.runs[0].place
        raise InputError(f"{where} cannot be clustered ({session.label}). {error}") from None


def observe(session: Session, options: Fitting, template: NamedTemplate | None) -> Observations:
    series = session.series(whitened=True), session.series(whitened=False)
    sizes = session.n_effective, session.n_effective_denoised
    return Observations(*series, session.usable, options, *sizes, template, len(session.runs))


def chosen_template(
    options: Fitting, regions: pd.DataFrame, atlas: AtlasFiles
) -> NamedTemplate | None:
    if options.template == "none" or TEMPLATE not in chosen_methods(options.methods):
        return None
    if file := template_stamp(options):
        return read_template(file, regions, atlas.name)
    if (networks := fixed_networks(regions)) and len(networks.names) > 1:
        return NamedTemplate(Template(networks.labels), networks.names, networks.colours)
    if options.template == "atlas" or chosen_methods(options.methods) == [TEMPLATE]:
        asked = "--template atlas" if options.template else f"--methods {TEMPLATE}"
        raise InputError(
            f"{asked} needs two networks or more, and atlas {atlas.name} has not. Give "
            "its table a column `network`, or give the *_template.npz of a group level."
        )
    return None


def fixed_networks(regions: pd.DataFrame) -> NamedLabels | None:
    """The atlas's networks, without those regions that it calls uncertain."""
    given = regions["network"].tolist()
    names = [None if NO_NETWORK.fullmatch(str(name)) else name for name in given]
    return known_groups(names, regions["color"].tolist())
