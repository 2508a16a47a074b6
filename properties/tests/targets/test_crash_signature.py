"""A crash is identified by its cause, in words that stay the same in another build."""

import pytest

from shapesmith.properties.targets.crash_signature import crash_cause, crash_site


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("tool: /src/a.cc:12: int f(int): Assertion `rank < 4' failed.", "Assertion `rank < 4' failed"),
        (
            "Assertion failed: (n > 0), function f, file a.cc, line 7.",
            "Assertion failed: (n > 0), function f",
        ),
        (
            "F0000 12:00:01.5 77 shape.cc:45] Check failed: d < dims() (4 vs. 2)",
            "Check failed: d < dims() (4 vs. 2)",
        ),
        (
            "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x60\n"
            "    #0 0x4f in pad(int) /a.cc:3:1\n"
            "SUMMARY: AddressSanitizer: heap-use-after-free /a.cc:3:1 in pad(int)",
            "AddressSanitizer: heap-use-after-free in pad(int)",
        ),
        (
            "terminate called after throwing an instance of 'std::out_of_range'\n  what():  map::at",
            "'std::out_of_range': map::at",
        ),
        ("thread 'main' panicked at src/a.rs:2:5:\nindex out of bounds", "panicked index out of bounds"),
        ("loading\ndouble free or corruption (!prev)", "double free or corruption"),
        ("#0  0x00007f12 in Graph::sort() at graph.cc:88\n#1  0x1 in main", "Graph::sort()"),
        ("loaded 3 nodes in 0.2 ms", ""),
    ],
)
def test_the_cause_is_taken_without_lines_and_addresses(printed, cause):
    assert crash_cause(printed) == cause


@pytest.mark.parametrize(
    ("message", "printed", "site"),
    [
        (
            "killed by SIGABRT",
            "log.cc:1 loading\ntool: /src/a.cc:12: int f(int): Assertion `n' failed.",
            ("a.cc", 12),
        ),
        ("killed by SIGABRT", "Assertion failed: (n > 0), function f, file a.cc, line 70.", ("a.cc", 70)),
        (
            "killed by SIGABRT",
            "==7==ERROR: AddressSanitizer: SEGV\n    #0 0x4f in pad(int) /x/a.cc:3:1",
            ("a.cc", 3),
        ),
        (
            "exited with status 101",
            "thread 'main' panicked at src/a.rs:2:5:\nindex out of bounds",
            ("a.rs", 2),
        ),
        (
            "KeyError: 1",
            'Traceback:\n  File "/a.py", line 1, in f\n  File "/x/b.py", line 25, in g\nKeyError',
            ("b.py", 25),
        ),
        ("new/pad.cpp:40: no rank", "", ("pad.cpp", 40)),
        ("killed by SIGSEGV", 'Current thread 0x7f:\n  File "/x/adapter.py", line 3 in answer', ("", 0)),
    ],
)
def test_a_crash_names_its_source_file_and_line(message, printed, site):
    assert crash_site(message, printed) == site
