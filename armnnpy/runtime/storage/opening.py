"""Tells a package from a model's file or a Network. Each way imports only what it needs."""

import os
from typing import Any

from armnnpy.options import Options
from armnnpy.parsers.source import open_source
from armnnpy.runtime.origin import Origin
from armnnpy.runtime.storage.recipe import Recipe, Source
from armnnpy.utils import forks

SUFFIX = ".armnnpy"


def is_package(source: object) -> bool:
    """Only a path says that a program is wanted. Bytes may be anyone's, whatever they hold."""
    return isinstance(source, str | os.PathLike) and os.fsdecode(source).endswith(SUFFIX)


def as_source(given: Any) -> Source:
    if not isinstance(given, str | os.PathLike | bytes):
        from armnnpy.network import Network

        if isinstance(given, Network):
            return given
    return open_source(given)


@forks.loading()
def open_origin(given: Any, recipe: Recipe, options: Options, may_compile: bool) -> Origin:
    if is_package(given):
        from armnnpy.runtime.storage.package import Package

        return Package.open(given, options.limits).origin(recipe, options, may_compile)
    from armnnpy.runtime.storage.model_cache import open_model

    return open_model(as_source(given), recipe, options)
