"""One module per op family. Importing this package registers every recipe."""

from importlib import import_module
from pkgutil import iter_modules

from shapesmith.properties.strategies.recipe import RECIPES

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")

__all__ = ["RECIPES"]
