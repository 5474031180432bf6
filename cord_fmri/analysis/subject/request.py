"""One analysis as it is asked for, and what tells whether it is already done."""

from dataclasses import dataclass, replace
from functools import cached_property

from cord_fmri.analysis.methods import METHODS
from cord_fmri.files.code_stamp import code_stamp
from cord_fmri.files.stamps import digest
from cord_fmri.inputs.plan import Analysis
from cord_fmri.inputs.settings import Settings
from cord_fmri.results.provenance import chosen_options, request_digest


@dataclass(frozen=True)
class Request:
    analysis: Analysis
    settings: Settings

    @property
    def name(self) -> str:
        return self.analysis.name

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the inputs, the options and the code that shape the results."""
        options = chosen_options(self.settings.cleaning, self.settings.fitting)
        selection = replace(self.settings.selection, tasks=())
        code = code_stamp("pipeline.participant"), list(METHODS)
        return digest(self.analysis, selection, options, code)

    @property
    def digest(self) -> str:
        return request_digest(self.settings, self.analysis.root)
