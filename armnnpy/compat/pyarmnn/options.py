"""PyArmNN's option classes, and what they come to in armnnpy's Options."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from armnnpy.compat.errors import require_type
from armnnpy.compat.pyarmnn import constants as c
from armnnpy.errors import unknown_name
from armnnpy.options import Options

_GPU_OPTIONS = {"TuningLevel": "tuning_level", "TuningFile": "tuning_file"}
_SHARED_OPTIONS = ("FastMathEnabled", "NumberOfThreads")
# These ask for what armnnpy always does, or change no result.
_IGNORED = (
    *("SaveCachedNetwork", "CachedNetworkFilePath", "CachedFileDescriptor", "MLGOTuningFilePath"),
    *("KernelProfilingEnabled", "MemoryOptimizerStrategy", "InferAndValidate", "AllowExpandedDims"),
)


@dataclass(frozen=True)
class BackendId:
    id: str

    def __post_init__(self) -> None:
        require_type(self.id, str)

    def __str__(self) -> str:
        return self.id

    def Get(self) -> str:
        return self.id

    def IsCpuRef(self) -> bool:
        return self.id == "CpuRef"


@dataclass(frozen=True)
class BackendOption:
    name: str
    value: Any

    def GetName(self) -> str:
        return self.name

    def GetValue(self) -> Any:
        return self.value


class BackendOptions:
    """Takes a backend's id, or other options to copy."""

    def __init__(self, backend: "BackendId | BackendOptions") -> None:
        self._backend: BackendId = backend.GetBackendId() if isinstance(backend, BackendOptions) else backend
        self._options: list[BackendOption] = list(backend) if isinstance(backend, BackendOptions) else []

    def __len__(self) -> int:
        return len(self._options)

    def __getitem__(self, index: int) -> BackendOption:
        return self._options[index]

    def __iter__(self) -> Iterator[BackendOption]:
        return iter(self._options)

    def AddOption(self, option: BackendOption) -> None:
        self._options.append(option)

    def GetBackendId(self) -> BackendId:
        return self._backend

    def GetOptionCount(self) -> int:
        return len(self._options)

    def GetOption(self, idx: int) -> BackendOption:
        return self._options[idx]


@dataclass
class ExternalProfilingOptions:
    """These are for Arm's Streamline, which armnnpy does not talk to. `IRuntime.GetProfiler` needs none of them."""

    m_EnableProfiling: bool = False
    m_TimelineEnabled: bool = False
    m_OutgoingCaptureFile: str = ""
    m_IncomingCaptureFile: str = ""
    m_FileOnly: bool = False
    m_CapturePeriod: int = 10_000
    m_FileFormat: str = "binary"


@dataclass
class CreationOptions:
    m_DynamicBackendsPath: str = ""
    m_EnableGpuProfiling: bool = False
    m_GpuAccTunedParameters: object = None
    m_ProfilingOptions: ExternalProfilingOptions = field(default_factory=ExternalProfilingOptions)
    m_BackendOptions: list[BackendOptions] = field(default_factory=list)


@dataclass
class OptimizerOptions:
    m_ReduceFp32ToFp16: bool = False
    m_Debug: bool = False
    m_ReduceFp32ToBf16: bool = False
    m_shapeInferenceMethod: int = c.ShapeInferenceMethod_ValidateOnly
    m_ImportEnabled: bool = False
    m_ModelOptions: Iterable[BackendOptions] = field(default_factory=list)
    m_ExportEnabled: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.m_shapeInferenceMethod, bool):  # 20.08's fourth argument
            self.m_ImportEnabled = self.m_shapeInferenceMethod
            self.m_shapeInferenceMethod = c.ShapeInferenceMethod_ValidateOnly


class INetworkProperties:
    """Takes 23.08's arguments, or 20.08's two flags. Only `profilingEnabled` changes what happens."""

    def __init__(
        self,
        asyncEnabled: bool = False,
        inputSource: int = c.MemorySource_Undefined,
        outputSource: int = c.MemorySource_Undefined,
        profilingEnabled: bool = False,
        detailsMethod: int = c.ProfilingDetailsMethod_Undefined,
        *,
        importEnabled: bool = False,
        exportEnabled: bool = False,
    ) -> None:
        if isinstance(inputSource, bool):
            importEnabled, exportEnabled = asyncEnabled, inputSource
            asyncEnabled, inputSource = False, c.MemorySource_Undefined
        self.m_AsyncEnabled, self.m_InputSource, self.m_OutputSource = asyncEnabled, inputSource, outputSource
        self.m_ProfilingEnabled, self.m_OutputNetworkDetailsMethod = profilingEnabled, detailsMethod
        self.m_ImportEnabled = importEnabled or inputSource != c.MemorySource_Undefined
        self.m_ExportEnabled = exportEnabled or outputSource != c.MemorySource_Undefined


def engine_options(creation: CreationOptions, optimizer: OptimizerOptions, backends: list[str]) -> Options:
    """Options for backends that are not in use are dropped. Besides Arm NN's names, a backend's own are taken."""
    shared: dict[str, Any] = {}
    own: dict[str, dict[str, Any]] = {}
    for group in (*creation.m_BackendOptions, *optimizer.m_ModelOptions):
        backend = str(group.GetBackendId())
        for option in group if backend in backends else ():
            if option.name in _SHARED_OPTIONS:
                shared[option.name] = option.value
            elif option.name in _GPU_OPTIONS or option.name.islower():
                own.setdefault(backend, {})[_GPU_OPTIONS.get(option.name, option.name)] = option.value
            elif option.name not in _IGNORED:
                raise unknown_name(f"{backend} option", option.name, [*_SHARED_OPTIONS, *_GPU_OPTIONS])
    return Options(
        threads=shared.get("NumberOfThreads") or None,
        fast_math=bool(shared.get("FastMathEnabled") or optimizer.m_ReduceFp32ToFp16 or optimizer.m_ReduceFp32ToBf16),
        passes=not optimizer.m_Debug,
        backend_options=own,
    )
