"""What a target crashed of, and where in its source, out of all that it printed."""

import re

# The most telling first. The groups of a pattern are what is kept of it.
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
# These change with every build and every start.
UNSTABLE_PARTS = re.compile(
    r",? (?:file \S+ line \d+|(?:at )?\S+\.\w+:\d+\S*|\(?\S*\b0x[0-9a-f]+\S*)|\(BuildId: \w+\)"
)
LONGEST_CAUSE = 300
SOURCE_FILE = re.compile(
    r"([\w+-]{1,80}\.(?:c|cc|cpp|cxx|cu|h|hh|hpp|m|mm|rs|go|js|ts|java|py))(?::|\(|, line )(\d{1,9})"
)
PYTHON_FRAME = re.compile(r'(?m)^\s*File "(?:[^"]*/)?([^"/]{1,80})", line (\d{1,9}), in ')


def crash_cause(output: str) -> str:
    """Empty if it printed nothing of the kind."""
    if not (found := _find_cause(output)):
        return ""
    cause = " ".join(UNSTABLE_PARTS.sub("", " ".join(filter(None, found.groups()))).split())
    return cause.replace(" :", ":").rstrip(".")[:LONGEST_CAUSE]


def crash_site(message: str, output: str) -> tuple[str, int]:
    """The source file of a crash, without its folder, and the line in it. ("", 0) if none is named."""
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
    return next(filter(None, (re.search(pattern, output, re.MULTILINE) for pattern in CAUSE_PATTERNS)), None)
