"""Writes .tflite files with LiteRT's own schema, so that the parser is not tested against itself."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.compare import random_array

TYPES = ["float32", "uint8", "int8"]


def table(kind, **fields):
    """A schema table with these fields, named as the schema's Python classes name them."""
    result = getattr(fb, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(result, name), f"{kind} has no field {name}"
        setattr(result, name, value)
    return result


def packed_strings(data):
    """The buffer of an array of bytes objects: their number, where each starts, where they end, and their bytes."""
    offsets = np.cumsum([4 * (data.size + 2), *map(len, data.flat)])
    return np.array([data.size, *offsets], "<i4").tobytes() + b"".join(data.flat)


class GraphWriter:
    """One subgraph. Tensors are their indices."""

    def __init__(self, model):
        self.model, self.rng, self.index = model, model.rng, len(model.graphs)
        self.table = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        model.graphs.append(self)

    def tensor(self, shape, dtype="float32", scale=None, zero=0, axis=0, name=None, **fields):
        """`scale=None` gives an 8- or 16-bit tensor a random quantization, and `scale=0` gives it none."""
        dtype = np.dtype(dtype)
        if scale is None and dtype.name in ("uint8", "int8", "int16"):
            scale = self.rng.uniform(2, 12) / 256**dtype.itemsize
            zero = 0 if dtype == "int16" else np.iinfo(dtype).min + int(self.rng.integers(64, 192))
        name = name or f"t{self.index}_{len(self.table.tensors)}"
        kind = fb.TensorType.STRING if dtype.kind == "O" else getattr(fb.TensorType, dtype.name.upper())
        tensor = table("Tensor", **{"shape": [int(n) for n in shape], "type": kind, "name": name, **fields})
        if scale is not None and np.any(scale):
            scales = np.atleast_1d(scale).astype("float32")
            zeros = np.broadcast_to(zero, scales.shape).astype("int64")
            tensor.quantization = table(
                "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=axis
            )
        self.table.tensors.append(tensor)
        return len(self.table.tensors) - 1

    def input(self, *args, **kwargs):
        self.table.inputs.append(self.tensor(*args, **kwargs))
        return self.table.inputs[-1]

    def constant(self, data, dtype=None, scale=0, **kwargs):
        data = np.asarray(data, dtype)
        content = packed_strings(data) if data.dtype.kind == "O" else data.tobytes()
        self.model.buffers.append(table("Buffer", data=np.frombuffer(content, "uint8")))
        return self.tensor(data.shape, data.dtype, scale, buffer=len(self.model.buffers) - 1, **kwargs)

    def like(self, tensor, shape=None):
        """A new tensor with the type and quantization of another."""
        scale, zero = self.quantization(tensor)
        return self.tensor(self.shape(tensor) if shape is None else shape, self.dtype(tensor), scale, zero)

    def parameters(self, x, shape, axis=0, per_channel=True):
        """Random weights and a bias for the input `x`, sized so that their sums spread like it."""
        count, dtype = shape[axis], self.dtype(x)
        spread = 1 / np.sqrt(np.prod(shape) / count)
        if dtype.kind == "f":
            return [self.constant(self.rng.normal(0, s, size), dtype) for s, size in ((spread, shape), (0.3, count))]
        kind = "uint8" if dtype == "uint8" else "int8"
        scale = self.rng.uniform(0.5, 1.5, count if per_channel and kind == "int8" else 1) * spread / 80
        values = random_array(self.rng, shape, kind).clip(-127 if kind == "int8" else 0)
        zero = int(self.rng.integers(110, 146)) if kind == "uint8" else 0
        bias_scale = scale.astype("float32") * np.float32(self.quantization(x)[0])
        bias = np.round(self.rng.normal(0, 0.3, count) / bias_scale)
        return [
            self.constant(values, kind, scale, zero=zero, axis=axis),
            self.constant(bias, "int64" if dtype == "int16" else "int32", bias_scale),
        ]

    def hybrid_weights(self, shape, axis=0, per_channel=False):
        """Random int8 weights for a float input, sized like those of `parameters`."""
        scale = self.rng.uniform(0.5, 1.5, shape[axis] if per_channel else 1) / np.sqrt(np.prod(shape) / shape[axis])
        return self.constant(random_array(self.rng, shape, "int8").clip(-127), "int8", scale / 80, axis=axis)

    def op(self, name, /, inputs, outputs, options=None, custom=None, **fields):
        """Adds an operator and returns `outputs`. `options` names the schema table that takes the keywords."""
        listed = outputs if isinstance(outputs, list) else [outputs]
        operator = table("Operator", opcodeIndex=self.model.code(name), inputs=list(inputs), outputs=listed)
        if options and hasattr(fb.BuiltinOptions, options):
            operator.builtinOptions = table(options, **fields)
            operator.builtinOptionsType = getattr(fb.BuiltinOptions, options)
        elif options:
            operator.builtinOptions2 = table(options, **fields)
            operator.builtinOptions2Type = getattr(fb.BuiltinOptions2, options)
        if custom is not None:
            operator.customOptions = np.frombuffer(bytes(custom), "uint8")
        self.table.operators.append(operator)
        return outputs

    def variable(self, shape, *args, **kwargs):
        """A tensor that keeps its value from run to run."""
        return self.tensor(shape, *args, isVariable=True, **kwargs)

    def output(self, *tensors):
        self.table.outputs += tensors

    def stored(self, tensor):
        """A constant's values."""
        data = self.model.buffers[self.table.tensors[tensor].buffer].data
        return data.view(self.dtype(tensor)).reshape(self.shape(tensor))

    def shape(self, tensor):
        return tuple(self.table.tensors[tensor].shape)

    def dtype(self, tensor):
        names = {code: name.lower() for name, code in vars(fb.TensorType).items() if name.isupper()}
        return np.dtype(names[self.table.tensors[tensor].type])

    def quantization(self, tensor):
        stored = self.table.tensors[tensor].quantization
        return (0, 0) if stored is None else (float(stored.scale[0]), int(stored.zeroPoint[0]))


class ModelWriter(GraphWriter):
    """A model, which is also its own first subgraph."""

    def __init__(self, rng):
        self.rng, self.graphs, self.codes, self.buffers, self.signatures = rng, [], [], [table("Buffer")], []
        super().__init__(self)

    def subgraph(self):
        return GraphWriter(self)

    def code(self, name):
        if name not in self.codes:
            self.codes.append(name)
        return self.codes.index(name)

    def tree(self):
        codes = []
        for name in self.codes:
            code = getattr(fb.BuiltinOperator, name, fb.BuiltinOperator.CUSTOM)
            custom = name if code == fb.BuiltinOperator.CUSTOM else None
            codes.append(
                table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), customCode=custom)
            )
            codes[-1].version += name == "BROADCAST_TO"  # its first version was withdrawn
        graphs = [graph.table for graph in self.graphs]
        return table(
            "Model",
            version=3,
            operatorCodes=codes,
            subgraphs=graphs,
            buffers=self.buffers,
            signatureDefs=self.signatures,
        )

    def finish(self, *outputs):
        self.output(*outputs)
        return pack(self.tree())


def pack(tree):
    builder = flatbuffers.Builder()
    builder.Finish(tree.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def single_operator(writer, name, inputs, output, options=None, **fields):
    """Finishes a model with one more operator. Both engines infer the output's shape, so it may be left empty."""
    outputs = writer.op(name, inputs, output, options, **fields)
    return writer.finish(*(outputs if isinstance(outputs, list) else [outputs]))
