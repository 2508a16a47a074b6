"""The suite's options come from its plugin, and its fixtures from `properties/conftest.py`.

Both are installed with the package, so that they work outside a checkout too.
"""
