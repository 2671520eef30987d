"""What all the plans and streams of one model share on an open device."""

from dataclasses import dataclass

from armnnpy.backends.cl.runtime.device import Device
from armnnpy.backends.cl.runtime.launches import Launcher
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.traits import Traits
from armnnpy.backends.cl.tuning import Tuner


@dataclass(frozen=True)
class ClContext:
    device: Device
    traits: Traits
    """The device's traits, less the vendor paths that are turned off or do not work."""
    uses_images: bool
    compiler: Compiler
    launcher: Launcher
    tuner: Tuner
