"""`python -m shapesmith.properties.tools.manual` rewrites docs/ops.md."""

from shapesmith.properties.tools.manual.page import PAGE, page

PAGE.write_text(page(), encoding="utf-8")
