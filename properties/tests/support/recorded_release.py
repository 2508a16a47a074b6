"""The mark of a test that compares a recording with the installed TensorFlow."""

from importlib.metadata import version

import pytest

from shapesmith.properties.oracle.releases import RECORDED, is_recorded

needs_the_recorded_release = pytest.mark.skipif(
    not is_recorded(version("tensorflow")), reason=f"the recordings are of TensorFlow {RECORDED}"
)
