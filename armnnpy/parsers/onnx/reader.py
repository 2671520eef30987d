"""Walks ONNX graphs and function bodies, and hands each node to its parser entry."""

import functools
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import onnx
from onnx import AttributeProto, NodeProto

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.parsers.onnx.builder import Builder, Value
from armnnpy.parsers.onnx.node import ENTRIES, Node
from armnnpy.parsers.onnx.standard import Definition, definition, domain_of, opsets_of
from armnnpy.parsers.onnx.tensors import TensorReader, declared_shape
from armnnpy.tensor import UNKNOWN


class Scope(NamedTuple):
    """What the nodes of one graph or function body can see."""

    values: ChainMap[str, Value | None]
    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto]
    """Those of the node that called the function."""
    callers: int = 0


def describe(node: NodeProto, opsets: Mapping[str, int]) -> str:
    domain = domain_of(node.domain)
    return f"{node.op_type} ({domain or 'ai.onnx'}, opset {opsets.get(domain, 'not declared')})"


class GraphReader:
    def __init__(self, model: onnx.ModelProto, builder: Builder, tensors: TensorReader) -> None:
        self._builder, self._tensors = builder, tensors
        self._functions = {(each.domain, each.name, each.overload): each for each in model.functions}
        self.scope = Scope(ChainMap(), opsets_of(model.opset_import), {})
        self.current = ""
        """The node that is being read, for messages."""

    def missing_operators(self, nodes: Iterable[NodeProto], opsets: Mapping[str, int], seen: set[Any]) -> Iterator[str]:
        """The operators that cannot run, among these nodes and the graphs and functions that they call."""
        for node in nodes:
            key, domain = (node.domain, node.op_type, node.overload), domain_of(node.domain)
            standard = definition(domain, node.op_type, opsets.get(domain, 0))
            has_entry = (domain, node.op_type) in ENTRIES
            if key in self._functions:
                if key not in seen:
                    seen.add(key)
                    function = self._functions[key]
                    yield from self.missing_operators(function.node, opsets_of(function.opset_import), seen)
            elif not (has_entry if domain else standard and (has_entry or standard.has_body)):
                yield describe(node, opsets)
            for attribute in node.attribute:
                yield from self.missing_operators(attribute.g.node, opsets, seen)

    def read_graph(self, graph: onnx.GraphProto, outer: Scope, inputs: Mapping[str, Value]) -> list[Value]:
        scope = outer._replace(values=outer.values.new_child())
        for tensor in graph.initializer:
            scope.values[tensor.name] = self._builder.constant(self._tensors.dense(tensor), name=tensor.name)
        for sparse in graph.sparse_initializer:
            scope.values[sparse.values.name] = self._builder.constant(self._tensors.sparse(sparse))
        scope.values.update(inputs)
        declared = {each.name: each for each in (*graph.value_info, *graph.output)}
        for node in graph.node:
            if not scope.callers:
                self._builder.name = str(node.name or f"{node.op_type}:{next(iter(node.output), '')}")
            for name, value in self._read_node(node, scope):
                if value.tensor.name in ("", self._builder.name) and not scope.callers:
                    value.tensor.name = str(name)
                if value.dims is None and name in declared and (shape := declared_shape(declared[name])) is not None:
                    value.dims = (UNKNOWN,) * len(shape)
        outputs = [_look_up(scope, each.name) for each in graph.output]
        if None in outputs:
            raise ParseError("an output of a graph has no value")
        return [value for value in outputs if value is not None]

    def _read_node(self, node: NodeProto, scope: Scope) -> list[tuple[str, Value]]:
        """Adds the node's layers, and puts its outputs in scope. It gives those with their names."""
        self._builder.count_layer()
        outer = self.current
        if not scope.callers:
            self.current = f"the node {self._builder.name!r}, {describe(node, scope.opsets)}"
        results = self._results(_with_arguments(node, scope), scope)
        named = [(name, value) for name, value in zip(node.output, results) if name and value is not None]
        if len(named) < sum(map(bool, node.output)) and not scope.callers:
            raise ParseError("it does not give all of its outputs")
        scope.values.update(named)
        self.current = outer
        return named

    def _results(self, node: NodeProto, scope: Scope) -> Sequence[Value | None]:
        inputs, domain = [_look_up(scope, name) for name in node.input], domain_of(node.domain)
        attributes = {each.name: each for each in node.attribute}
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._call(
                function, inputs, {each.name: each for each in function.attribute_proto} | attributes, scope
            )
        opset = scope.opsets.get(domain, 0)
        standard = definition(domain, node.op_type, opset)
        if standard is not None:
            standard.check(node, inputs)
            attributes = standard.defaults | attributes
        expand = functools.partial(self._expand, standard, node, inputs, attributes, scope)
        if (domain, node.op_type) not in ENTRIES:
            return expand()
        arguments = {name: self._attribute(each, scope) for name, each in attributes.items()}
        arguments |= {name: x for name, x in zip(standard.input_names if standard else (), inputs) if x is not None}
        wanted = [bool(name) for name in node.output]
        results = ENTRIES[domain, node.op_type](Node(self._builder, opset, inputs, wanted, arguments, expand))
        return [results] if isinstance(results, Value) else results

    def _expand(
        self,
        standard: Definition | None,
        node: NodeProto,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, AttributeProto],
        scope: Scope,
    ) -> list[Value | None]:
        if standard is None or not standard.has_body:
            raise UnsupportedError(f"it needs {describe(node, scope.opsets)}, which armnnpy does not have")
        return self._call(standard.body(node, inputs), inputs, attributes, scope)

    def _call(
        self,
        function: onnx.FunctionProto,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, AttributeProto],
        caller: Scope,
    ) -> list[Value | None]:
        self._builder.limits.check("nesting", caller.callers + 1, "model")
        values = dict.fromkeys(function.input) | dict(zip(function.input, inputs))
        opsets = {**caller.opsets, **opsets_of(function.opset_import)}
        scope = Scope(ChainMap(values), opsets, attributes, caller.callers + 1)
        for node in function.node:
            self._read_node(node, scope)
        return [scope.values.get(name) for name in function.output]

    def _attribute(self, attribute: AttributeProto, scope: Scope) -> Any:
        match attribute.type:
            case AttributeProto.TENSOR:
                return self._tensors.dense(attribute.t)
            case AttributeProto.SPARSE_TENSOR:
                return self._tensors.sparse(attribute.sparse_tensor)
            case AttributeProto.STRING:
                return attribute.s.decode()
            case AttributeProto.STRINGS:
                return [each.decode() for each in attribute.strings]
            case AttributeProto.GRAPH:
                return functools.partial(self._read_subgraph, attribute.g, scope)
        return onnx.helper.get_attribute_value(attribute)

    def _read_subgraph(self, graph: onnx.GraphProto, scope: Scope, *inputs: Value) -> list[Value]:
        if len(inputs) != len(graph.input):
            raise ParseError(f"its graph needs {len(inputs)} inputs, not {len(graph.input)}")
        name = self._builder.name
        outputs = self.read_graph(graph, scope, {each.name: value for each, value in zip(graph.input, inputs)})
        self._builder.name = name
        return outputs


def _look_up(scope: Scope, name: str) -> Value | None:
    if name and name not in scope.values:
        raise ParseError(f"{name!r} is used before anything computes it")
    return scope.values[name] if name else None


def _with_arguments(node: NodeProto, scope: Scope) -> NodeProto:
    """A function's node, with the caller's attributes in place of its references to them."""
    if not any(each.ref_attr_name for each in node.attribute):
        return node
    copy = NodeProto(op_type=node.op_type, domain=node.domain, input=node.input, output=node.output)
    copy.overload = node.overload
    for each in node.attribute:
        if source := scope.attributes.get(each.ref_attr_name) if each.ref_attr_name else each:
            copy.attribute.append(source)
            copy.attribute[-1].name = each.name
    return copy
