"""Each operation that a backend claims runs on it alone, and agrees with CpuRef. On CpuAcc, so does each type.

The values are the same for every seed, so that a claim is never left untested by chance.
"""

import zlib
from typing import NamedTuple

import numpy as np
import pytest
from harness import assert_same, random_array
from harness.claims import ACCELERATED, Claim, claimed_variables, claims, lowered_descriptors, typical_layers
from harness.sampling import is_revealing

import armnnpy as nn

CLAIMED = [(name, backend) for name in typical_layers() for backend in ACCELERATED if any(claims(backend, name))]
VARIABLES = {nn.AssignVariableDescriptor, nn.ReadVariableDescriptor}

DRAWS = {
    "wide": lambda rng, shape: rng.uniform(-3.7, 3.7, shape),
    "ties": lambda rng, shape: rng.choice([-3, -2.5, -1, 0, 0.5, 1, 2], shape),
    "positive": lambda rng, shape: rng.uniform(1, 3.7, shape),
    "mostly ones": lambda rng, shape: np.where(rng.random(shape) < 0.05, rng.uniform(2, 3.7, shape), 1),
    "stored": lambda rng, shape: rng.uniform(0, 6, shape),
}
"""Values for a run each. Between them they suit comparisons, divisors, logarithms, long products and shifts."""
SHARE_OF_TRUE = {"wide": 0.5, "ties": 0.01, "positive": 0.99, "mostly ones": 0.8, "stored": 0.2}
OUTPUT_SCALES = [None, 0.1, 0.6, 4, 0.004]
"""As for 8 bits. They are tried in turn until the output neither saturates nor vanishes."""


class Case(NamedTuple):
    claim: Claim
    weights: dict[int, np.ndarray]
    quantization: nn.Quantization | None

    def add_to(self, network):
        operands = [
            network.add_constant(self.weights[index], info.quantization)
            if index in self.weights
            else info and network.add_input(info)
            for index, info in enumerate(self.claim.inputs)
        ]
        results = network.add(self.claim.descriptor, *operands, quantization=self.quantization)
        for result in results if isinstance(results, list) else [results]:
            network.add_output(result)
        return network


def values(rng, info, draw):
    if info.dtype == "bool":
        return np.asarray(rng.random(info.shape) < SHARE_OF_TRUE[draw])
    if info.dtype.kind in "iu" and draw == "wide":
        return random_array(rng, info.shape, info.dtype)
    real = DRAWS[draw](rng, info.shape)
    if info.quantization and draw != "stored":
        real = np.round(real / info.quantization.scale + info.quantization.zero_point)
    return np.asarray(real if info.dtype.kind == "f" else np.int64(real)).astype(info.dtype)


def accepted_runs(rng, case, reference):
    """Yields inputs and CpuRef's outputs for each draw, less those that it refuses, as it does a zero divisor."""
    fed = [pair for index, pair in enumerate(zip(case.claim.inputs, case.claim.stated)) if index not in case.weights]
    for draw in DRAWS:
        for index_limit in (4, 2, 1):
            arrays = [
                np.asarray(rng.integers(index_limit, size=info.shape), info.dtype)
                if is_stated and info.dtype.kind == "i"
                else values(rng, info, draw)
                for info, is_stated in fed
                if info
            ]
            try:
                yield arrays, reference.run(*arrays)
                break
            except nn.ArmnnError:
                continue


def revealing_case(rng, claim):
    """The claim's layer, and a run of it for each draw, in which a wrong kernel would show."""
    present = {index: info for index, info in enumerate(claim.inputs) if info}
    weights = {i: values(rng, info, "wide") for i, info in present.items() if i in claim.descriptor.weight_inputs}
    is_quantized = any(info.quantization for info in present.values())
    for scale in OUTPUT_SCALES if is_quantized else [None] * 3:
        zero = 100 if claim.dtype == "uint8" else 0
        case = Case(claim, weights, scale and nn.Quantization(scale / 256 ** (claim.dtype == "int16"), zero))
        with nn.load(case.add_to(nn.Network()), ["CpuRef"]) as reference:
            runs = list(accepted_runs(rng, case, reference))
        if runs and all(map(is_revealing, zip(*(outputs for _, outputs in runs)))):
            return case, (runs * len(DRAWS))[: len(DRAWS)]
    pytest.fail(f"No values test {claim.descriptor} in {claim.dtype}. Give it a better example in harness/examples.py.")


@pytest.mark.parametrize(("operation", "backend"), CLAIMED)
def test_a_claim_holds(request, require, operation, backend):
    """The types share a network, to save compiling. With no passes and no other backend, each layer must run."""
    require(backend)
    claimed, number = list(claims(backend, operation)), zlib.crc32(operation.encode())
    if backend != "CpuAcc" and not request.config.getoption("--all-cases"):
        claimed = [claimed[number % len(claimed)]]
    cases, runs = zip(*(revealing_case(np.random.default_rng(number), claim) for claim in claimed))
    network = nn.Network()
    for case in cases:
        case.add_to(network)
    with nn.load(network, [backend], passes=False) as model:
        assert len(model.placement) == len(cases), "a layer was folded, so it tests nothing"
        for draw in zip(*runs):
            got = iter(model.run(*(array for arrays, _ in draw for array in arrays)))
            for claim, (_, want) in zip(claimed, draw):
                assert_same([next(got) for _ in want], want, who=f"{operation} in {claim.dtype} on {backend}")


@pytest.mark.parametrize("backend", [name for name in ACCELERATED if any(claimed_variables(name))])
def test_a_variable_of_each_claimed_type_keeps_its_value(require, check, backend):
    require(backend)
    network = nn.Network()
    for variable in claimed_variables(backend):
        network.add_output(network.add(nn.ReadVariableDescriptor(variable)))
        network.add(nn.AssignVariableDescriptor(variable), network.add_input(variable.info))
    with nn.load(network, [backend], passes=False) as model:
        first = check.random_inputs(model)
        model.run(*first)
        assert_same(model.run(*check.random_inputs(model)), first)


def test_every_lowering_is_tested_here():
    tested = {type(descriptor) for name, _ in CLAIMED for descriptor in typical_layers()[name].values()}
    untested = sorted(kind.__name__ for kind in lowered_descriptors() - tested - VARIABLES)
    assert not untested, "add a layer that a backend takes to harness/examples.py"
