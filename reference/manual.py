"""`python -m shapesmith.reference.manual` prints the op manual, docs/ops.md.

The page is the suite's work, since its tests run the examples. Nothing in the reference imports this module.
"""

import sys

from shapesmith.properties.tools.manual.page import page as manual

if __name__ == "__main__":
    sys.stdout.write(manual())
