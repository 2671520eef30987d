"""Finding OpenCL devices. Each one that is opened keeps its context for the life of the process."""

import contextlib
import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar

from armnnpy.backends.cl.traits import MAX_GROUP, Dot, Traits
from armnnpy.errors import BackendUnavailableError, ExecutionError, InvalidArgumentError

DEVICE_VARIABLE = "ARMNNPY_OPENCL_DEVICE"
FORK_REMEDY = "Start workers with multiprocessing's 'spawn' method, and load the model in each."
FORK_CAUSE = "OpenCL does not work in a forked copy of a process that has used it"

_INDEX_DIGITS = 2
_NO_CACHE_VARIABLE = "PYOPENCL_NO_CACHE"
_DRIVER_REMEDY = (
    "Install your GPU vendor's OpenCL driver, or one for the CPU (on Debian and Ubuntu: apt install pocl-opencl-icd). "
    "Mesa's driver shows a GPU only if RUSTICL_ENABLE names it, as in RUSTICL_ENABLE=panfrost for Mali. "
    "NVIDIA has no OpenCL driver for Jetson boards: use CpuAcc there."
)


class Process:
    """What this process has done with OpenCL. A driver's threads and handles do not survive a fork."""

    lock = threading.Lock()
    has_used_driver = False
    is_forked = False
    owners: ClassVar[weakref.WeakSet[Any]] = weakref.WeakSet()
    """The objects that hold the driver's handles, which a forked child must never release."""

    @classmethod
    def note_fork(cls) -> None:
        cls.is_forked, cls.lock = cls.has_used_driver, threading.Lock()
        for owner in cls.owners:
            # Releasing them in the child can wait for ever on threads that are gone, so they are never released.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(vars(owner))))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Process.note_fork)


@functools.cache
def opencl() -> Any:
    """pyopencl, which is slow to import."""
    # Its own cache is not needed, and fails where the home folder is read-only. It reads the setting on import.
    is_unset = _NO_CACHE_VARIABLE not in os.environ
    os.environ.setdefault(_NO_CACHE_VARIABLE, "1")
    try:
        import pyopencl
    except (ImportError, OSError) as error:
        raise BackendUnavailableError(f"pyopencl cannot be imported: {error}", "Run pip install pyopencl.") from error
    finally:
        if is_unset:
            os.environ.pop(_NO_CACHE_VARIABLE, None)
    return pyopencl


class Device:
    def __init__(self, handle: Any) -> None:
        self.handle, self.name = handle, handle.name.strip()
        self.identity = f"{handle.platform.name} | {self.name} | {handle.platform.version} | {handle.driver_version}"
        self.context = opencl().Context([handle])
        self.traits = _traits(handle)
        self.dots = _offered_dots(handle)
        """The dot products that the driver lists, the best first. Not all of them need work."""
        Process.owners.add(self)

    @contextlib.contextmanager
    def blame(self, action: str) -> Iterator[None]:
        """Turns the driver's errors into ones that say what was being done, and where."""
        if Process.is_forked:
            raise ExecutionError(f"{FORK_CAUSE}. {FORK_REMEDY}")
        try:
            yield
        except opencl().Error as error:
            raise self.failure(action, str(error)) from None

    def failure(self, action: str, cause: str) -> ExecutionError:
        return ExecutionError(
            f"GpuAcc could not {action} on {self.name}: {cause[:2000].strip()}. "
            "Free the device's memory, update its driver, or choose another device or backend."
        )


def find_devices() -> list[Any]:
    """Every device that can run the kernels. Indices count through this list."""
    if Process.is_forked:
        raise BackendUnavailableError(FORK_CAUSE, FORK_REMEDY)
    cl, found = opencl(), list[Any]()
    with Process.lock:
        Process.has_used_driver = True
        try:
            platforms = cl.get_platforms()
        except cl.Error:
            raise BackendUnavailableError("no OpenCL driver is installed", _DRIVER_REMEDY) from None
        for platform in platforms:
            with contextlib.suppress(cl.Error):  # a driver whose hardware is absent
                found += filter(_is_usable, platform.get_devices())
    if not found:
        raise BackendUnavailableError("no driver offers an OpenCL 1.2 device with 64-bit integers", _DRIVER_REMEDY)
    return found


def choose_device(choice: object) -> Any:
    """The device with this index, or the best one with this text in its own or its platform's name."""
    devices = find_devices()
    text = str(os.environ.get(DEVICE_VARIABLE, "") if choice is None else choice).strip().lower()
    # A longer number is part of a name, such as "4090".
    if text.isdecimal() and len(text) <= _INDEX_DIGITS:
        matches = devices[int(text) : int(text) + 1]
    else:
        matches = [device for device in devices if text in f"{device.name} {device.platform.name}".lower()]
    if not matches:
        listed = "; ".join(f"{index}: {device.name.strip()}" for index, device in enumerate(devices))
        source = DEVICE_VARIABLE if choice is None else "GpuAcc's device option"
        raise InvalidArgumentError(f"{source} is {text!r}, which is no OpenCL device. Choose from {listed}.")
    return max(matches, key=lambda device: (_is_gpu(device), not device.host_unified_memory))


def open_device(choice: object) -> Device:
    handle = choose_device(choice)
    try:
        with Process.lock:
            return _opened(handle)
    except opencl().Error as error:
        remedy = "Check that no other program holds it, or choose another device."
        raise BackendUnavailableError(f"{handle.name.strip()} cannot be opened: {error}", remedy) from None


def describe(handle: Any) -> dict[str, Any]:
    return {
        "name": handle.name.strip(),
        "platform": handle.platform.name,
        "driver": handle.driver_version,
        "gpu": _is_gpu(handle),
        "compute_units": handle.max_compute_units,
        "memory_bytes": handle.global_mem_size,
        "images": bool(handle.image_support),
    }


_opened = functools.cache(Device)


def _is_gpu(handle: Any) -> bool:
    return bool(handle.type & opencl().device_type.GPU)


def _is_usable(handle: Any) -> bool:
    has_long = handle.profile == "FULL_PROFILE" or "cles_khr_int64" in handle.extensions
    is_recent = not handle.version.startswith(("OpenCL 1.0", "OpenCL 1.1"))
    return bool(handle.available and handle.compiler_available and handle.endian_little and has_long and is_recent)


def _nvidia_capability(handle: Any) -> tuple[int, int]:
    """The compute capability of an NVIDIA card, and (0, 0) for any other device."""
    if "cl_nv_device_attribute_query" in handle.extensions.split() and "NVIDIA" in handle.platform.name:
        return handle.compute_capability_major_nv, handle.compute_capability_minor_nv
    return 0, 0


def _offered_dots(handle: Any) -> list[Dot]:
    extensions = handle.extensions.split()
    offered = {
        Dot.PTX: _nvidia_capability(handle) >= (6, 1),
        Dot.KHR: "cl_khr_integer_dot_product" in extensions,
        Dot.ARM: "cl_arm_integer_dot_product_int8" in extensions,
    }
    return [dot for dot, present in offered.items() if present]


def _traits(handle: Any) -> Traits:
    capability = _nvidia_capability(handle)
    has_images = bool(handle.image_support)
    return Traits(
        is_gpu=_is_gpu(handle),
        units=handle.max_compute_units,
        max_group=min(MAX_GROUP, handle.max_work_group_size, handle.max_work_item_sizes[0]),
        registers=168 if capability > (0, 0) else Traits.registers,
        local_bytes=handle.local_mem_size,
        max_allocation=handle.max_mem_alloc_size,
        max_arguments=handle.max_parameter_size // 8,
        image_size=(handle.image2d_max_width, handle.image2d_max_height) if has_images else (0, 0),
        max_images=handle.max_read_image_args if has_images else 0,
        prefers_images=has_images and "adreno" in handle.name.lower(),
        shares_memory=bool(handle.host_unified_memory),
        exact_division=bool(handle.single_fp_config & opencl().device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        ptx=capability > (0, 0),
        dot=next(iter(_offered_dots(handle)), None),
        tensor_cores=capability >= (8, 0),
        sequences=capability >= (7, 0),
    )
