"""The `armnnpy` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from armnnpy.errors import ArmnnError


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command and exits. A failure is one message on standard error."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    if words[:1] == ["exec"]:
        from armnnpy.cli.execute import execute

        execute(words[1:])
        sys.exit(0)
    _run_command(arguments)


def _run_command(arguments: Sequence[str] | None) -> None:
    from armnnpy.cli.app import app
    from armnnpy.cli.terminal import complain

    shown: set[str] = set()

    def warn(message: object, *_: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            complain("warning", " ".join(str(message).split()))

    with warnings.catch_warnings():
        warnings.showwarning = warn  # type: ignore[assignment]
        try:
            app(arguments, prog_name="armnnpy")
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (ArmnnError, OSError) as error:
            complain("error", error)
        except MemoryError:
            complain("error", "Out of memory. Use a smaller model or input.")
        except Exception as error:
            complain("error", f"A fault in armnnpy: {error!r}. The same call from Python shows where.")
    sys.exit(1)
