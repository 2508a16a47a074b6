"""The text files in a finding's folder: the issue, the scripts and the regression test."""

import hashlib

import msgspec
from cachetools import LRUCache, cached

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.reports import regression, saved_model, standalone
from shapesmith.properties.reports.issue import issue
from shapesmith.properties.reports.script import script

CACHED_CHARACTERS = 32 << 20


def _digest(finding: Finding) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(finding)).digest()


# The texts are cached, since they are slow to make and report.html needs them too.
@cached(LRUCache(CACHED_CHARACTERS, lambda found: sum(map(len, found.values()))), key=_digest)
def texts(finding: Finding) -> dict[str, str]:
    """Return the content of each text file of the finding, by file name."""
    if model := finding.case.saved_model:
        return saved_model.texts(finding, model)
    found = {"reproduce.py": script(finding.trial())}
    if shows_bug := standalone.script(finding):
        found[standalone.FILE] = shows_bug
    if test := regression.regression_test(finding):
        found[regression.FILE] = test
    return {"issue.md": issue(finding, found["reproduce.py"], shows_bug), **found}
