"""A compiled model as an object file and C sources, for programs with no Python.

A backend describes its part in an `image`. `interface` generates the functions that a program calls, and `sources`
writes the header and the example.
"""
