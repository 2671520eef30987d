"""What a model's author packed into its file: descriptions, labels and how to prepare inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TensorMetadata:
    """About one input or output. An image's pixels, from 0 to 255, enter as `(pixel - mean) / std`."""

    name: str = ""
    description: str = ""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    sample_rate: int | None = None
    labels: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Metadata:
    """A model's metadata. `inputs` and `outputs` are in the model's order. What the file does not say is empty."""

    name: str = ""
    description: str = ""
    version: str = ""
    author: str = ""
    license: str = ""
    inputs: tuple[TensorMetadata, ...] = ()
    outputs: tuple[TensorMetadata, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The packed files, by name."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of the first output that has any."""
        return next((output.labels for output in self.outputs if output.labels), ())
