"""A mark that skips a test unless the installed TensorFlow is the release that the fixtures come from."""

from importlib.metadata import version

import pytest

from shapesmith.properties.oracle.releases import RECORDED, is_recorded

needs_the_recorded_release = pytest.mark.skipif(
    not is_recorded(version("tensorflow")), reason=f"the recordings are of TensorFlow {RECORDED}"
)
