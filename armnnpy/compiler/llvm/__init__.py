"""Generating machine code: an IR builder, a compiler and a linker. Only `compiler` imports LLVM, when called."""

from armnnpy.compiler.llvm.builder import Function, Pointer, Value, Variable, concatenate
from armnnpy.compiler.llvm.types import BF16, BOOL, F16, F32, F64, I8, I16, I32, I64, PTR, IrType
