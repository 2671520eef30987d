"""The commands, as Python calls. Each result has `as_dict()`, which is what `--json` prints."""

from armnnpy.parsers.labels import read_labels
from armnnpy.tools.benchmark import Benchmark, Timing, bench
from armnnpy.tools.comparison import Comparison, Difference, compare
from armnnpy.tools.compilation import Compilation, Packaging, precompile, write_package
from armnnpy.tools.exporting import Export, export
from armnnpy.tools.files.inputs import InputOptions
from armnnpy.tools.files.video import VideoWriter
from armnnpy.tools.inspection import Inspection, LayerReport, inspect
from armnnpy.tools.operator_table import OperatorTable, operators
from armnnpy.tools.peaks import measure_peaks
from armnnpy.tools.postprocess import Finding
from armnnpy.tools.prediction import Prediction, read_input, run

__all__ = [
    "Benchmark",
    "Comparison",
    "Compilation",
    "Difference",
    "Export",
    "Finding",
    "InputOptions",
    "Inspection",
    "LayerReport",
    "OperatorTable",
    "Packaging",
    "Prediction",
    "Timing",
    "VideoWriter",
    "bench",
    "compare",
    "export",
    "inspect",
    "measure_peaks",
    "operators",
    "precompile",
    "read_input",
    "read_labels",
    "run",
    "write_package",
]
