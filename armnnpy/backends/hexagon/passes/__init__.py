"""Rewrites of lowered kernels into the forms that HVX code is generated from."""
