"""The suite's options come from its plugin, and its fixtures from `properties/conftest.py`.

Both are installed with the package. Only what a checkout's own tests need is here.
"""

pytest_plugins = ["pytester"]
