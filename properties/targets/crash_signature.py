"""Extracts the cause of a crash, and its place in the source, from the output of a target."""

import re

# The first pattern that matches is used, so the most informative come first. Only its groups are kept.
CAUSE_PATTERNS = (
    r"SUMMARY: (\w+Sanitizer: [\w-]+).*?( in .+)?$",
    r"(?s)ERROR: (\w+Sanitizer: [\w-]+)(?:.*?#0 \S+( in [^\n]+))?",
    r"(runtime error: .+)",
    r"(Assertion\b.*failed.*)",
    r"((?:Check|CHECK\w*\(.*\)) failed.*)",
    r"terminate called after throwing an instance of (.+)(?:\n\s*what\(\)(:.*))?",
    r"terminating .*uncaught exception of type (.+)",
    r"(panicked) at \S+\n(.+)",
    r"^(panic: .+)|(panicked at .+)",
    r"(double free or corruption|stack smashing detected|buffer overflow detected)",
    r"^((?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): .+|corrupted .+)",
    r"^\s*#0\s+(?:0x\w+ )?(?:in )?(.+)",
    r'Current thread .*\n\s*File "[^"]*", line \d+ (in .+)',
    r"(?s).*^([\w.]*(?:Error|Exception)\b[^\n]*)",
    r"(?i)^(?:\S+: )?((?:fatal|error)\b(?! python error).+)",
)
# Source locations, addresses and build ids, which change with every build or every start.
UNSTABLE_PARTS = re.compile(
    r",? (?:file \S+ line \d+|(?:at )?\S+\.\w+:\d+\S*|\(?\S*\b0x[0-9a-f]+\S*)|\(BuildId: \w+\)"
)
LONGEST_CAUSE = 300
SOURCE_FILE = re.compile(
    r"([\w+-]{1,80}\.(?:c|cc|cpp|cxx|cu|h|hh|hpp|m|mm|rs|go|js|ts|java|py))(?::|\(|, line )(\d{1,9})"
)
PYTHON_FRAME = re.compile(r'(?m)^\s*File "(?:[^"]*/)?([^"/]{1,80})", line (\d{1,9}), in ')


def crash_cause(output: str) -> str:
    """Return the reason for a crash that a target's `output` gives, or "" if it gives none.

    The reason may be a sanitizer's summary, a failed assertion or an uncaught exception. Addresses and source
    locations are removed, since they change between builds.
    """
    if not (found := _find_cause(output)):
        return ""
    cause = " ".join(UNSTABLE_PARTS.sub("", " ".join(filter(None, found.groups()))).split())
    return cause.replace(" :", ":").rstrip(".")[:LONGEST_CAUSE]


def crash_site(message: str, output: str) -> tuple[str, int]:
    """Return the source file of a crash, without its folder, and the line in that file.

    The last frame of a Python traceback in the target's `output` is preferred, then the lines of `output`
    that give the reason for the crash, then the answer's `message`. The result is ("", 0) if none of these
    names a file.
    """
    if frames := PYTHON_FRAME.findall(output):
        file, line = frames[-1]
        return file, int(line)
    lines_of_the_cause = ""
    if found := _find_cause(output):
        first = min(start for start, _ in found.regs[1:] if start >= 0)
        lines_of_the_cause = output[output.rfind("\n", 0, first) + 1 : found.end()]
    named = SOURCE_FILE.search(lines_of_the_cause) or SOURCE_FILE.search(message)
    return (named[1], int(named[2])) if named else ("", 0)


def _find_cause(output: str) -> re.Match[str] | None:
    for pattern in CAUSE_PATTERNS:
        if found := re.search(pattern, output, re.MULTILINE):
            return found
    return None
