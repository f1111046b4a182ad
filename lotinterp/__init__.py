"""Study the language a reasoning model thinks in.

Each name is imported when it is first used, so `import lotinterp` loads neither torch nor pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from lotinterp.analysis.accuracy import accuracy as accuracy
    from lotinterp.analysis.correlation import correlate as correlate
    from lotinterp.analysis.correlation import correlate_layers as correlate_layers
    from lotinterp.analysis.geometry import geometry as geometry
    from lotinterp.analysis.lens import lens_intervals as lens_intervals
    from lotinterp.analysis.lens import lens_shares as lens_shares
    from lotinterp.analysis.lens import text_shares as text_shares
    from lotinterp.errors import InputError as InputError
    from lotinterp.errors import ServerError as ServerError
    from lotinterp.generation.interventions import Intervention as Intervention
    from lotinterp.report.page import compare_runs as compare_runs
    from lotinterp.report.page import write_report as write_report
    from lotinterp.run.stores import open_store as open_store
    from lotinterp.study.comparing import compare_models as compare_models
    from lotinterp.study.directions import erasure as erasure
    from lotinterp.study.directions import steering as steering
    from lotinterp.study.dumping import dump as dump
    from lotinterp.study.estimating import estimate_study as estimate_study
    from lotinterp.study.exporting import export_run as export_run
    from lotinterp.study.exporting import joined_table as joined_table
    from lotinterp.study.fitted_probes import load_probes as load_probes
    from lotinterp.study.generating import generate as generate
    from lotinterp.study.importing import import_traces as import_traces
    from lotinterp.study.inspecting import fluency as fluency
    from lotinterp.study.inspecting import intervene as intervene
    from lotinterp.study.measuring import diversity as diversity
    from lotinterp.study.merging import merge_runs as merge_runs
    from lotinterp.study.mixing import mixing as mixing
    from lotinterp.study.mixing import mixing_tables as mixing_tables
    from lotinterp.study.probing import probe as probe
    from lotinterp.study.probing import probe_tokens as probe_tokens
    from lotinterp.study.reading import read_traces as read_traces
    from lotinterp.study.recommending import recommend as recommend
    from lotinterp.study.running import run_study as run_study
    from lotinterp.study.scoring import score as score
    from lotinterp.study.status import status as status
    from lotinterp.study.tokens import token_batches as token_batches
    from lotinterp.study.trace_lens import trace_lens as trace_lens
    from lotinterp.study.translating import translate as translate
    from lotinterp.tasks.catalogue import load_task as load_task
    from lotinterp.tasks.checking import check_answers as check_answers
    from lotinterp.tasks.extraction import extract_answer as extract_answer

_HOMES = {
    "InputError": "errors",
    "Intervention": "generation.interventions",
    "ServerError": "errors",
    "accuracy": "analysis.accuracy",
    "check_answers": "tasks.checking",
    "compare_models": "study.comparing",
    "compare_runs": "report.page",
    "correlate": "analysis.correlation",
    "correlate_layers": "analysis.correlation",
    "diversity": "study.measuring",
    "dump": "study.dumping",
    "erasure": "study.directions",
    "estimate_study": "study.estimating",
    "export_run": "study.exporting",
    "extract_answer": "tasks.extraction",
    "fluency": "study.inspecting",
    "generate": "study.generating",
    "geometry": "analysis.geometry",
    "import_traces": "study.importing",
    "intervene": "study.inspecting",
    "joined_table": "study.exporting",
    "lens_intervals": "analysis.lens",
    "lens_shares": "analysis.lens",
    "load_probes": "study.fitted_probes",
    "load_task": "tasks.catalogue",
    "merge_runs": "study.merging",
    "mixing": "study.mixing",
    "mixing_tables": "study.mixing",
    "open_store": "run.stores",
    "probe": "study.probing",
    "probe_tokens": "study.probing",
    "read_traces": "study.reading",
    "recommend": "study.recommending",
    "run_study": "study.running",
    "score": "study.scoring",
    "status": "study.status",
    "steering": "study.directions",
    "text_shares": "analysis.lens",
    "token_batches": "study.tokens",
    "trace_lens": "study.trace_lens",
    "translate": "study.translating",
    "write_report": "report.page",
}
__all__ = list(_HOMES)


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'lotinterp' has no attribute {name!r}")
        return getattr(import_module(f"lotinterp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
