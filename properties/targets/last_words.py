"""What a process died of, out of all that it printed."""

import re

# The most telling first. The groups of a pattern are what is kept of it.
CAUSES = (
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
PLACES = re.compile(
    r",? (?:file \S+ line \d+|(?:at )?\S+\.\w+:\d+\S*|\(?\S*\b0x[0-9a-f]+\S*)|\(BuildId: \w+\)"
)
LONGEST = 300


def cause_of_death(chatter: str) -> str:
    """Empty if it printed nothing of the kind."""
    for pattern in CAUSES:
        if found := re.search(pattern, chatter, re.MULTILINE):
            said = " ".join(PLACES.sub("", " ".join(filter(None, found.groups()))).split())
            return said.replace(" :", ":").rstrip(".")[:LONGEST]
    return ""
