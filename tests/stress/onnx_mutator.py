"""Damages ONNX files, mostly by changing one field so that the file still decodes.

As a program, it writes the models of the standard's own tests into a folder, for the fuzzers to start from.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import Message
from harness.onnx_files import as_array, standard_cases

_INTEGERS = [
    0,
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    9,
    10,
    64,
    -1,
    -2,
    -3,
    -100,
    2**15,
    2**31 - 1,
    -(2**31),
    2**40,
    2**63 - 1,
    -(2**63),
]
_FLOATS = [0.0, -1.0, 0.3, 2.0, 1e-30, 1e30, float("inf"), float("nan")]


class OnnxMutator:
    def __init__(self, data):
        self._data = data

    def mutate(self, rng):
        if rng.random() < 0.1:
            data = bytearray(self._data)
            data[rng.integers(len(data))] = rng.integers(256)
            return bytes(data[: rng.integers(len(data))] if rng.random() < 0.2 else data)
        model = onnx.load_from_string(self._data)
        for _ in range(rng.choice([1, 1, 2, 3])):
            places = list(_places(model))
            # Most fields are names, and changing one mostly just breaks a connection.
            numbers = [place for place in places if place[1].type != place[1].TYPE_STRING]
            message, field, value = _pick(rng, numbers if rng.random() < 0.8 else places)
            _change(rng, message, field, value, places)
        return model.SerializeToString()


def _places(message):
    for field, value in message.ListFields():
        yield message, field, value
        for each in value if field.is_repeated else [value]:
            if isinstance(each, Message):
                yield from _places(each)


def _change(rng, message, field, value, places):
    try:
        if field.is_repeated and (field.message_type or rng.random() < 0.3):
            index = int(rng.integers(len(value)))
            value.append(value[index]) if rng.random() < 0.5 else value.pop(index)
        elif field.is_repeated:
            value[int(rng.integers(len(value)))] = _other(rng, field, value[0], places)
        elif field.name == "raw_data":
            message.raw_data = _other_element(rng, message)
        elif field.message_type is None:
            setattr(message, field.name, _other(rng, field, value, places))
        elif rng.random() < 0.1:
            message.ClearField(field.name)
    except (ValueError, KeyError, TypeError):
        pass  # the field cannot hold that value


def _other(rng, field, value, places):
    if isinstance(value, int | float):
        return _pick(rng, _INTEGERS if isinstance(value, int) else _FLOATS)
    if field.name == "op_type":
        return _pick(rng, sorted(schema.name for schema in onnx.defs.get_all_schemas()))
    return _pick(rng, [value[:0], *(each for _, _, each in places if type(each) is type(value))])


def _other_element(rng, tensor):
    array = np.frombuffer(tensor.raw_data, onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)).copy()
    with np.errstate(all="ignore"):
        values = np.array(_FLOATS if array.dtype.kind == "f" else _INTEGERS).astype(array.dtype)
    array[rng.integers(array.size)] = _pick(rng, values)
    return array.tobytes()


def _pick(rng, choices):
    return choices[rng.integers(len(choices))]


def write_standard_models(folder):
    """All inputs but the first become constants, as they are in real models."""
    for case in standard_cases():
        model = onnx.load_from_string(case.model.SerializeToString())
        for declared, value in list(zip(model.graph.input, case.data_sets[0][0]))[1:]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(as_array(value), declared.name))
        if "_expanded" not in case.name:
            (folder / f"{case.name}.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    write_standard_models(Path(sys.argv[1]))
