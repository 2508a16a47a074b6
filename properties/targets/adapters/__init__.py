"""One `py:` target per bundled importer.

They run in environments that hold nothing but the importer, so they import each other relatively, and
only `reference` imports shapesmith.
"""
