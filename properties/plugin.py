"""The suite's pytest options. Every pytest run in the environment loads this, so it imports only pytest."""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("shapesmith").addoption
    option("--shapesmith-target", metavar="TARGET", help="Run the properties on this target.")
    option("--shapesmith-python", metavar="PATH", help="The interpreter that runs a Python target.")
    option("--shapesmith-option", metavar="KEY=VALUE", action="append", help="A setting of the target.")
    option("--shapesmith-timeout", metavar="SECONDS", type=float, help="How long one graph may take.")
    option("--shapesmith-ops", metavar="A,B", help="Test only these ops.")
    option("--shapesmith-without", metavar="FEATURE,...", default="", help="Leave these features out.")
    option("--shapesmith-baseline", metavar="FILE", type=Path, help="The file of known failures.")
    option("--shapesmith-update-baseline", action="store_true", help="Add this run to the baseline.")
    option("--shapesmith-seed", metavar="N", type=int, help="The same seed gives the same examples.")
    option("--shapesmith-out", metavar="DIR", help="Where findings go. The default is shapesmith-out.")
    option(
        "--shapesmith-strict", action="store_true", help="Fail on vaguer shapes and accepted invalid graphs."
    )
    option("--shapesmith-half-precision", action="store_true", help="The target computes in float16.")
    option(
        "--shapesmith-thorough",
        action="store_true",
        help="Draw 20 times as many examples, from a random seed.",
    )
