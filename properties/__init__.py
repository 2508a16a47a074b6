"""The suite. `graphs` is its Hypothesis strategy, for use in other projects' tests."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapesmith.properties.strategies.graphs import graphs

__all__ = ["graphs"]


def __getattr__(name: str) -> Any:
    # Loaded on demand: every pytest run imports this package for its plugin.
    if name == "graphs":
        from shapesmith.properties.strategies.graphs import graphs

        return graphs
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
