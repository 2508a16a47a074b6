"""Prints the op manual, docs/ops.md."""

import sys

from shapesmith.properties.tools.manual.page import page

sys.stdout.write(page())
