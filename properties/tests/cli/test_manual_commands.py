"""The manual is true: its commands print what it shows, and its links lead somewhere.

In a `console` block, a line that begins with `$ ` is a command, and the lines below it are its output. A
command must exit with 0, unless it ends in a comment such as `# exits with 1`. In the output, `...` stands
for any text within a line. As a whole line, it stands for any number of lines, or for none.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[3]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
MARKDOWN = MarkdownIt().enable("table")

pytestmark = pytest.mark.skipif(not PAGES, reason="An installed copy has no manual.")


@dataclass
class Command:
    """A command line of the manual, with the output and the exit status that the manual promises."""

    line: str
    output: list[str]
    status: int


def commands_of(page):
    """Return the commands of a page's `console` blocks, in order."""
    commands = []
    for token in MARKDOWN.parse(page.read_text(encoding="utf-8")):
        if token.type != "fence" or token.info != "console":
            continue
        before, *entries = re.split(r"^\$ ", token.content, flags=re.MULTILINE)
        assert not before, f"A console block of {page.name} does not begin with a command."
        for entry in entries:
            line, *output = entry.splitlines()
            status = re.search(r"# exits with (\d+)$", line)
            commands.append(Command(line, output, int(status[1]) if status else 0))
    return commands


def matches(expected, printed):
    """Return whether the printed text consists of the expected lines, with `...` as a wildcard."""
    pattern = ""
    for line in expected:
        if line == "...":
            pattern += r"(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, line.split("..."))) + r"\n"
    text = "".join(line.rstrip() + "\n" for line in printed.splitlines())
    return re.fullmatch(pattern, text) is not None


def inline_tokens(page):
    """Yield each stretch of a page's text, and whether it is a heading. Code blocks are left out."""
    tokens = MARKDOWN.parse(page.read_text(encoding="utf-8"))
    for previous, token in pairwise(tokens):
        if token.type == "inline":
            yield token.children, previous.type == "heading_open"


def anchors_of(page):
    """Return the anchors that GitHub gives to a page's headings. A repeated heading gets a number."""
    anchors, seen = set(), Counter()
    for children, is_heading in inline_tokens(page):
        if is_heading:
            title = "".join(child.content for child in children)
            anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors


def relative_links_of(page):
    for children, _ in inline_tokens(page):
        for child in children:
            if child.type == "link_open" and not urlsplit(child.attrs["href"]).scheme:
                yield unquote(child.attrs["href"])


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_print_what_it_shows(page, tmp_path):
    for folder in ("docs", "fixtures"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("node_modules"))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    for command in commands_of(page):
        done = subprocess.run(command.line, shell=True, cwd=tmp_path, env=env, encoding="utf-8", **pipes)
        transcript = f"$ {command.line}\n{done.stdout}"
        assert done.returncode == command.status, transcript
        assert matches(command.output, done.stdout), transcript


@pytest.mark.parametrize(
    ("expected", "printed", "is_match"),
    [
        (["a", "...", "d"], "a\nb\nc\nd\n", True),
        (["a", "...", "d"], "a\nd\n", True),
        (["a ... d"], "a b c d\n", True),
        (["a...d"], "a\nd\n", False),
        (["a"], "a\nb\n", False),
        (["b"], "a\nb\n", False),
        (["1.5"], "125\n", False),
        ([], "a\n", False),
    ],
)
def test_only_an_ellipsis_is_a_wildcard(expected, printed, is_match):
    assert matches(expected, printed) == is_match


def test_every_relative_link_leads_to_a_file_and_a_heading():
    anchors = {page.resolve(): anchors_of(page) for page in PAGES}
    broken = []
    for page in PAGES:
        for link in relative_links_of(page):
            path, _, anchor = link.partition("#")
            linked = (page.parent / path if path else page).resolve()
            if not linked.exists() or (anchor and anchor not in anchors.get(linked, ())):
                broken.append(f"{page.name}: {link}")
    assert broken == []
