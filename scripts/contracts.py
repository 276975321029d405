"""Contracts for import-linter: one for cycles, and two that read the list of features."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output
from importlinter.contracts.forbidden import ForbiddenContract
from importlinter.contracts.layers import LayersContract

from callboard.features import FEATURES

Options = dict[str, Any]

# They have manifests, but are what features stand on or plug into.
_NOT_FEATURES = ("kernel", "client", "page")
_FOLDERS = [name for name in dict.fromkeys(f.name for f in FEATURES) if name not in _NOT_FEATURES]


class FeatureLayers(LayersContract):
    """Each feature is a layer over those listed before it, and all are over the `layers` given."""

    def __init__(self, name: str, session_options: Options, contract_options: Options) -> None:
        layers = [*reversed(_FOLDERS), *contract_options["layers"]]
        super().__init__(name, session_options, contract_options | {"layers": layers})


class FeaturesForbidden(ForbiddenContract):
    """The `source_modules` import no feature."""

    def __init__(self, name: str, session_options: Options, contract_options: Options) -> None:
        forbidden = {"forbidden_modules": [f"callboard.{each}" for each in _FOLDERS]}
        super().__init__(name, session_options, contract_options | forbidden)


class NoCycles(Contract):
    """No module imports itself through others, even by an import inside a function.

    The check of cycles that import-linter has is between packages, not modules.
    """

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: Any) -> ContractCheck:
        imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check: ContractCheck) -> None:
        output.print_error(" -> ".join(reversed(check.metadata["cycle"])))
