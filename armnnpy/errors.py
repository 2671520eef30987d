"""Every error and warning that armnnpy raises on purpose."""

from collections.abc import Iterable


class ArmnnError(Exception):
    """A bad model, input or option. The message names the cause and the remedy."""


class InvalidArgumentError(ArmnnError, ValueError):
    """An input array, option or descriptor field that cannot be used."""


class ParseError(ArmnnError):
    """A model file that cannot be read."""


class LayerValidationError(ArmnnError):
    """A layer whose inputs do not fit its descriptor."""


class UnsupportedError(ArmnnError):
    """An operator that armnnpy does not know, or a layer that no listed backend takes."""


class LimitError(ArmnnError):
    """A model that asks for more than `Limits` allows."""


class BackendUnavailableError(ArmnnError):
    """A backend that cannot run on this machine."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


class ExecutionError(ArmnnError):
    """A workload that failed while it was configured or run."""


class ArmnnWarning(UserWarning):
    """Something that armnnpy worked around, such as an absent backend or a recording of the wrong length."""


def out_of_memory(action: str) -> ExecutionError:
    return ExecutionError(f"There is not enough memory to {action}. Free some, or use smaller inputs.")


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> InvalidArgumentError:
    """The error for a name that is not among the valid ones, with the nearest of them."""
    import difflib

    by_lower = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    return InvalidArgumentError(f"Unknown {kind} {name!r}.{hint} Valid: {', '.join(by_lower.values()) or 'none'}.")
