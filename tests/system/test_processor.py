"""What the system module finds out about the processor: its features, and how many of its cores are worth using."""

import math
import os
import sys

import pytest

from armnnpy.backends.cpu import processors
from armnnpy.system import cpuid, host

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's files")
if sys.platform == "linux":
    from armnnpy.system.linux import cpu_quota, fastest_of, second_level_share


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


def test_cpuid_knows_every_feature_that_a_target_needs():
    needed = set().union(*processors.FEATURES["x86_64"].values())
    assert needed <= set(cpuid.FEATURES)


@on_linux
@pytest.mark.skipif(host.architecture != "x86_64", reason="CPUID is x86's")
def test_cpuid_agrees_with_the_kernel():
    found = cpuid.read_features(host.map_code, host.unmap_code, False)
    assert found == host.processor_features & set(cpuid.FEATURES)


def test_the_counts_are_plausible():
    assert 1 <= host.fast_cores() <= host.cores() <= os.cpu_count()
    assert 1 << 20 < host.peak_memory() < 1 << 40
    assert host.processor_name


@on_linux
@pytest.mark.parametrize(
    ("capacities", "atoms", "allowed", "fast"),
    [
        ([530] * 4 + [1024] * 4, "", range(8), range(4, 8)),
        ([530] * 4 + [1024] * 4, "", range(3), range(3)),
        ([280] * 4 + [750] * 3 + [1024], "", range(8), range(4, 8)),
        ([1024] * 4, "", range(4), range(4)),
        ([1024, "nonsense", 100], "", range(3), range(3)),
        ([], "4-7,9", range(10), [0, 1, 2, 3, 8]),
        ([], "4-7", [4, 5], [4, 5]),
    ],
)
def test_slow_cores_are_left_out(tmp_path, capacities, atoms, allowed, fast):
    write_files(tmp_path, {f"system/cpu/cpu{core}/cpu_capacity": each for core, each in enumerate(capacities)})
    write_files(tmp_path, {"cpu_atom/cpus": atoms})
    assert fastest_of(set(allowed), str(tmp_path)) == set(fast)


@on_linux
@pytest.mark.parametrize(
    ("size", "sharers", "siblings", "kilobytes"),
    [
        ("512K", "1", "1", 512),
        ("1024K", "0-3", "1", 256),
        ("2048K", "1,9", "1,9", 2048),
        ("1280K", "", "", 1280),
        ("0K", "1", "1", None),
        ("nonsense", "1", "1", None),
    ],
)
def test_a_core_has_its_share_of_the_second_level_cache(tmp_path, size, sharers, siblings, kilobytes):
    files = {"cache/index0/level": 1, "cache/index0/size": "32K", "topology/thread_siblings_list": siblings}
    files |= {"cache/index2/level": 2, "cache/index2/size": size, "cache/index2/shared_cpu_list": sharers}
    write_files(tmp_path / "system/cpu/cpu1", files)
    assert second_level_share(1, str(tmp_path)) == (kilobytes and kilobytes << 10)
    assert second_level_share(0, str(tmp_path)) is None


@on_linux
@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 2.5),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "300000 100000"}, 3),
        ("0::/gone", {"cpu.max": "50000 100000"}, 0.5),
        ("3:memory:/m\n2:cpu,cpuacct:/c", {"cpu/c/cpu.cfs_quota_us": "400000", "cpu/c/cpu.cfs_period_us": "100000"}, 4),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        ("nonsense", {"cpu.max": "a b c"}, math.inf),
    ],
)
def test_quotas_of_control_groups(tmp_path, membership, files, cores):
    write_files(tmp_path, files | {"membership": membership})
    assert cpu_quota(str(tmp_path), f"{tmp_path}/membership") == cores
