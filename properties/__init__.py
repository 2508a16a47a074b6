"""shapesmith's test suite. It exports `graphs`, a Hypothesis strategy for other projects' tests."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapesmith.properties.strategies.graphs import graphs

__all__ = ["graphs"]


def __getattr__(name: str) -> Any:
    # The strategy is loaded on demand, since every pytest run imports this package for its plugin.
    if name == "graphs":
        from shapesmith.properties.strategies.graphs import graphs

        return graphs
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
