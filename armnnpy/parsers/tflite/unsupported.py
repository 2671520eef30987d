"""Saying why a model's operators cannot run, and how to export it again."""

from collections.abc import Collection

from armnnpy.errors import UnsupportedError

_COMPILED = {
    "edgetpu-custom-op": "It was compiled for the Edge TPU. Use the .tflite file from before edgetpu_compiler ran.",
    "ethos-u": "It was compiled for the Ethos-U. Use the .tflite file from before Vela ran.",
}


def unsupported_operators(file: str, builtin: Collection[str], custom: Collection[str]) -> UnsupportedError:
    names = ", ".join(map(repr, sorted({*builtin, *custom})))
    flex = {name for name in custom if name.startswith("Flex")}
    remedies = [remedy for name, remedy in _COMPILED.items() if name in custom]
    if flex:
        remedies.append(
            "Flex operators need TensorFlow itself. Export it again with only tf.lite.OpsSet.TFLITE_BUILTINS in "
            "converter.target_spec.supported_ops, without SELECT_TF_OPS."
        )
    if set(custom) - flex - _COMPILED.keys():
        remedies.append("A custom operator can be written in Python: see armnnpy.register_operator.")
    if builtin:
        remedies.append("Export it without them; `armnnpy operators` lists the supported ones.")
    return UnsupportedError(f"{file} uses operators that armnnpy does not have: {names}. {' '.join(remedies)}")
