"""Extracts the cause from an importer's error message, and normalises it so that messages can be compared."""

import re
import textwrap
from collections.abc import Collection
from functools import lru_cache

LONGEST_WORDING, LONGEST_MESSAGE, LONGEST_ADVICE, BLANK = 160, 200, 400, "_"
_VARYING = re.compile(r"\d|^(DT_\w+|[Tt]rue|[Ff]alse|None|bool|boolean|float|double|half|int|string)$")
# What follows one of these markers is a list of ops, a dump of the node, or other output.
_APPENDIX = re.compile(r"(?s)(\nSummary:|\nThe target printed:| for '\{\{node |; NodeDef: ).*")
_PREAMBLE = re.compile(r"^.*\berror: (\(-?\d+:Unspecified error\) ?)?|^.*\bError\] |^\[ ERROR \] ")
_LOCATION = re.compile(r" ?in function '[^']*'| at \S+\.[ch]\w*:\d+:?")
_COMPARISON = re.compile(r" ?\(expected: '(.*)'\), where (.*) must be .*? ('.*)")
# The next four patterns only tidy messages for display. `wording` does not use them, because baselines store
# its results.
_WRAPPING_LINE = re.compile(r"(?m)^Exception from \S+:\d+:\n")
# Here the cause comes first: a Python exception goes on with advice, and ONNX with consequent errors.
_FIRST_IS_CAUSE = re.compile(r"\A\w+Error: .*\w.*[^:\n](?=\n)|(?<=InferenceError\] )(?!Inference error).+")
_WRAPPING = re.compile(
    r"^.*(Status Message: |during initialization: )(\S+:\d+ )?|^(.*\] : )?\d+ : \w+ : "
    r"|This is an invalid model\. |^loc\(.*?\): |^\S+\.cc:\d+ |\.? ?Node number \d+ \(\w+\) failed to \w+\."
)
_CPP_SIGNATURE = re.compile(r"^(\S+ )?\w+::\S*?(\(\))?\([^()]+\)( const)?( \[with [^\]]*\])? ")
# This matches from a sentence that addresses the user to the end of its line.
_ADVICE = re.compile(
    r"(?m)(?:^|(?<=[.:] ))(?:Please|Try|Consider|Use|To \w+|(?:[^\n.:]*, )?[Yy]ou (?:can|may))\b.*"
)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?f?"
_DATA = re.compile(
    "|".join(
        [
            r"(?:\\(?:x[0-9a-fA-F]{2}|[0-7]{3})[^\s\\]{0,7}\s?(?:\\.)*?)+",  # escaped bytes
            r"\b0x[0-9a-fA-F]+|(?<![\w/])(?=[A-Za-z0-9+/]*\d|[A-Za-z+/]*=)[A-Za-z0-9+/]{11,}={1,2}",
            r"\b(?![A-Za-z][a-z]{3})(?=[A-Za-z]*\d)[A-Za-z0-9+]{16,}",  # hex or base64, and no name
            r"(?<=_val:) ?\S+",  # an element in the text format
            rf"(?<![\w./]){_NUMBER}(?:[\s,;\[\]]+{_NUMBER})+(?!\w)",  # a list
            r"\d*\.\d{3,}(?:[eE][-+]?\d+)?|(?<=\d\()-?\d+(?=\))",  # a float in a word, or np.int32(7)
            rf"(?<![\w./])(?=[-+]?\d*(?:\.\d|\d[eE][-+]?\d)){_NUMBER}(?!\.?\w)",  # a float
        ]
    )
)


def main_message(message: str) -> str:
    """Return what an error message says went wrong, as one line, without the context around it.

    A line that is too long for a headline is cut off at its end.
    """
    text = _WRAPPING_LINE.sub("", message.strip()) or message
    if re.search(r":\n\s*\* ", text):  # A list is part of its sentence.
        text = " ".join(text.split())
    first = _FIRST_IS_CAUSE.search(text)
    line = _cause(first[0] if first else text)
    line = _CPP_SIGNATURE.sub("", _WRAPPING.sub("", line)).strip() or line
    if len(line) <= LONGEST_MESSAGE:
        return line
    start = line[:LONGEST_MESSAGE]
    sentences, _, _ = start.rpartition(". ")
    return sentences if len(sentences) > LONGEST_MESSAGE // 4 else f"{start.rsplit(' ', 1)[0]} …"


def advice(message: str) -> str:
    """Return the sentences of an error message that tell the user what to do, or "" if it has none.

    Sentences that are already in the message's headline, from `main_message`, are left out.
    """
    sentences = (" ".join(found[0].split()) for found in _ADVICE.finditer(message))
    joined = " ".join(
        sentence for sentence in dict.fromkeys(sentences) if sentence.rstrip(".") not in main_message(message)
    )
    return textwrap.shorten(joined, LONGEST_ADVICE, placeholder=" …")


def without_data(message: str) -> str:
    """Return the message with floats, lists of numbers and encoded bytes replaced by an ellipsis.

    A message about a user's model may quote its weights. Names and single integers stay.
    """
    return _DATA.sub("…", message)


def shortened(line: str) -> str:
    """Return the line cut to `LONGEST_WORDING` characters by dropping its start.

    The end stays, since that is where similar messages differ.
    """
    while (
        len(line) > LONGEST_WORDING
        and len(clauses := re.split(r"[.:;] (?=[A-Za-z].{19})", line, maxsplit=1)) > 1
    ):
        line = clauses[1]
    return line if len(line) <= LONGEST_WORDING else f"…{line[1 - LONGEST_WORDING :]}"


def _cause(message: str) -> str:
    """Return the line of a message that states the cause, without preambles and source locations.

    Importers wrap a cause in layers of context, so this is the last line of prose, unless a line is marked
    with `error:`.
    """
    text = re.sub(r"\n> *", " ", _APPENDIX.sub("", message.strip()))
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()] or [""]
    marked = [line for line in lines if re.search(r"\berror: ", line)]
    in_prose = [line for line in lines if len(re.findall(r"(?<!\S)[A-Za-z]{2,}\b(?!::|_)", line)) > 2]
    line = marked[0] if marked else (in_prose or lines)[-1]
    line = re.sub(r"\(-\d+:([^)]*)\)", r"\1:", _LOCATION.sub("", _PREAMBLE.sub("", line))).strip(" :") or line
    line = _COMPARISON.sub(r": expected \1, but \2 and \3", line).lstrip(": ")
    return re.sub(r" and '(\d+)' is \1$", "", line)


def wording(message: str, names: Collection[str] = ()) -> str:
    """Return the line of an error message that says what went wrong, in a form that different graphs share.

    An underscore replaces whatever changes with the graph: numbers, lists, dtypes and the given `names`.
    """

    def blanked(word: re.Match[str]) -> str:
        return BLANK if word[0] in names or _VARYING.search(word[0]) else word[0]

    return re.sub(r"\w+(/\w+)*", blanked, _cause_without_numbers(message))


@lru_cache(256)  # An importer gives the same message for many graphs.
def _cause_without_numbers(message: str) -> str:
    text = re.sub(r"[\[({<][-\d?.,*x ]*([a-z]+\d+)?[\])}>]", f"[{BLANK}]", _cause(message).replace("()", ""))
    return re.sub(r"(?<![\w.])-?\d+(\.\d+)?(e[-+]?\d+)?\b", BLANK, text)


@lru_cache(1 << 14)  # Each failure is compared with each finding.
def are_worded_alike(one: str, other: str) -> bool:
    """True if two error messages, as `wording` has normalised them, match word for word.

    An underscore matches any word, since one graph may have a node called `axis` and the other not.
    """
    ours, theirs = one.split(), other.split()
    return one == other or (len(ours) == len(theirs) and all(map(_are_words_alike, ours, theirs)))


def _are_words_alike(one: str, other: str) -> bool:
    """True if two words match. An underscore matches a whole word or a part of one, as in `_:axis`."""
    ours, theirs = re.findall(r"\w+|\S", one), re.findall(r"\w+|\S", other)
    if len(ours) != len(theirs):
        return BLANK in (one, other)
    return all(a == b or BLANK in (a, b) for a, b in zip(ours, theirs, strict=True))
