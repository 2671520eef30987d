"""How the core reads and writes a backend's tensors."""

from abc import ABC, abstractmethod

from armnnpy.tensor import Array


class TensorHandle(ABC):
    """A tensor in a backend's own memory and layout."""

    @abstractmethod
    def write(self, array: Array) -> None:
        """Takes the value of an array of the right type and shape, which stays unchanged until the run ends."""

    @abstractmethod
    def read(self) -> Array:
        """Waits for the value, and returns it in an array that nothing else holds."""

    def read_into(self, array: Array) -> None:
        """Waits for the value, and puts it in a contiguous, aligned array of the right type and shape."""
        array[...] = self.read()

    def import_output(self, array: Array | None) -> None:  # noqa: B027
        """Offers, before a run, the array that `read_into` will get, so that the value can be computed in it.

        It overlaps no input or other output. None withdraws the offer, however the run ended.
        """
