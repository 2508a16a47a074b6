"""One `py:` target for each bundled importer.

The adapters run in environments that hold nothing but the importer. So they import each other relatively, and
only `reference` imports shapesmith.

The signature of a native crash names the Python function that called into the importer. Renaming such a
function changes the signature.
"""
