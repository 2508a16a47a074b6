"""Helpers for the tests of `report.html`."""

from pathlib import Path

from msgspec.structs import replace

from shapesmith.properties.tests.support.reported import crash, finding, graph, guess, node, report

PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1920, "height": 1080}


def three_findings():
    return [finding(guess("Tanh")), finding(guess()), finding(crash(graph(node("y", "Relu", "y"))))]


def listed(found, **fields):
    """Return the listing of a finding, with these fields replaced."""
    return replace(report([found]).findings[0], **fields)


def anchor(found):
    return "#" + Path(found.path()).name


def fits_when_unfolded(page):
    """Unfold everything on the page. True if the page is then no wider than a phone."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def is_on_the_first_screen(element):
    box = element.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= PHONE["height"]
