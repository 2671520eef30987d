"""CpuAcc's workloads. `table` says which class runs each layer."""
