"""GpuAcc's workloads. `table` says which one runs a layer, and `mean` is the one to read first."""
