"""What happens to a test when something that it needs is not on this machine."""

import os

import pytest


def missing(reason):
    """Something that CI should have is absent: a failure there, and a skip elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def published_material(folder):
    """The folder of published models. It is no part of the repository, so even CI may lack it, but not break it."""
    if not os.path.lexists(folder):
        pytest.skip(f"the published models in {folder} are not here")
    if not any(os.access(model, os.R_OK) for model in folder.glob("models/*.tflite")):
        missing(f"{folder} is here, but has no model that can be read")
    return folder
