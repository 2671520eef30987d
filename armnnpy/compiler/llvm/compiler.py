"""From IR to object code or assembly, for any processor that llvmlite knows."""

import contextlib
import ctypes
import functools
import threading
import zlib
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from armnnpy.compiler.llvm.builder import Function


class Machine(NamedTuple):
    triple: str
    cpu: str
    features: str = ""
    attributes: str = ""
    """Extra function attributes, as IR spells them."""
    relocation: str = "pic"


@functools.cache
def compiler_version() -> str:
    """Something that differs between releases of llvmlite, found without importing it where that is possible."""
    spec = PathFinder.find_spec("llvmlite")
    with contextlib.suppress(OSError):
        if spec is not None and spec.origin is not None:
            return f"llvmlite {zlib.crc32(Path(spec.origin).with_name('_version.py').read_bytes()):08x}"
    try:
        import llvmlite
    except ImportError:
        return "no llvmlite"
    return f"llvmlite {llvmlite.__version__}"


def compile_object(functions: Sequence[Function], machine: Machine) -> bytes:
    """A relocatable ELF file."""
    return _emit(functions, machine, is_object=True)


def compile_assembly(functions: Sequence[Function], machine: Machine) -> str:
    return _emit(functions, machine, is_object=False).decode()


def _emit(functions: Sequence[Function], machine: Machine, is_object: bool) -> bytes:
    binding, target = _binding(), _target_machine(machine, threading.get_ident())
    ffi = binding.ffi
    # llvmlite takes one lock around every call. LLVM needs none for a thread's own context and target machine.
    emit = getattr(ffi.lib.LLVMPY_TargetMachineEmitToMemory, "_cfn", None)
    with binding.create_context() as context, _module(functions, machine, target, context) as module:
        if emit is None:
            return bytes(target.emit_object(module) if is_object else target.emit_assembly(module).encode())
        with ffi.OutputString() as problem:
            if not (buffer := emit(target, module, is_object, problem)):
                raise RuntimeError(str(problem))
        try:
            return ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
        finally:
            ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


@functools.cache
def _binding() -> Any:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding


@functools.lru_cache(16)
def _target_machine(machine: Machine, thread: int) -> Any:
    return (
        _binding()
        .Target.from_triple(machine.triple)
        .create_target_machine(machine.cpu, machine.features, opt=2, reloc=machine.relocation, codemodel="small")
    )


def _module(functions: Sequence[Function], machine: Machine, target: Any, context: Any) -> Any:
    binding = _binding()
    declarations = {name: text for function in functions for name, text in function.declarations.items()}
    lines = [
        f'target datalayout = "{target.target_data}"',
        f'target triple = "{machine.triple}"',
        *declarations.values(),
        *(function.definition() for function in functions),
        # There is no runtime library to call, and no table that would need an absolute address.
        f'attributes #0 = {{ nounwind "no-builtins" "no-jump-tables"="true" {machine.attributes} }}',
    ]
    module = binding.parse_assembly("\n".join(lines), context)
    module.verify()
    # Generators unroll and vectorise for themselves, so a full pipeline would only cost time.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, binding.create_pass_builder(target, binding.create_pipeline_tuning_options(0)))
    return module
