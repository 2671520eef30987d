"""Tiny networks that each need one thing of a stored program."""

import numpy as np

import armnnpy
from armnnpy import Network, TensorInfo, Variable


def accumulator(shape=(4,)):
    """Adds its input to its state, and gives the sum. The shape may have a dynamic axis after the first."""
    network, total = Network(), Variable("total", TensorInfo((4,), "int32"))
    x = network.add_input(TensorInfo(shape, "int32"))
    if len(shape) > 1:
        x = network.add(armnnpy.ReduceDescriptor("sum", (1,)), x)
    result = network.add(
        armnnpy.ElementwiseBinaryDescriptor("add"), network.add(armnnpy.ReadVariableDescriptor(total)), x
    )
    network.add(armnnpy.AssignVariableDescriptor(total), result)
    network.add_output(result)
    return network


def lookup():
    """Gives 5, 6 or 7 by its index, which it must check."""
    network = Network()
    table, index = network.add_constant(np.float32([5, 6, 7])), network.add_input(TensorInfo((1,), "int32"))
    network.add_output(network.add(armnnpy.GatherDescriptor(), table, index))
    return network
