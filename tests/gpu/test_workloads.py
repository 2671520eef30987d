"""Which class validates and builds each kernel."""

import numpy as np
from gpu.networks import network_of

import armnnpy
from armnnpy import FullyConnectedDescriptor, MeanDescriptor, Network, Pooling2dDescriptor, TensorInfo
from armnnpy.backends.cl.runtime.launches import GroupTooLargeError, Launcher


def test_a_matrix_beyond_the_device_s_limit_is_declined_by_its_size(pretend):
    pretend(max_allocation=100)
    network = Network()
    x = network.add_input(TensorInfo((1, 6)))
    network.add_output(network.add(FullyConnectedDescriptor(), x, np.ones((5, 6), np.float32)))
    (record,) = armnnpy.load(network, ["GpuAcc", "CpuRef"]).placement
    assert record.backend == "CpuRef" and "matrix of 5 by 6 needs 120 bytes" in str(record.declined)


def test_a_workload_builds_kernels_of_other_families(on_gpu):
    """With channels first, the pooling has a transposing map on each side."""
    model = on_gpu(
        network_of(Pooling2dDescriptor("max", (2, 2), layout="NCHW"), TensorInfo((1, 3, 5, 4))), profile=True
    )
    assert all(name in model.profiler.as_json() for name in ("ClPooling2dWorkload", "map GWS", "window GWS"))


def test_work_groups_shrink_until_the_compiled_kernel_fits(on_gpu, pretend, monkeypatch):
    pretend(sequences=False)
    most, tried, single = 8, [], Launcher.single

    def limited(self, kernel):
        tried.append(kernel.code.threads)
        if kernel.code.threads > most:
            raise GroupTooLargeError("too few registers")
        return single(self, kernel)

    monkeypatch.setattr(Launcher, "single", limited)
    on_gpu(network_of(MeanDescriptor((1,)), TensorInfo((40, 64))))
    assert tried[0] > most >= tried[-1]
