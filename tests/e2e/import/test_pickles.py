"""The pickle reader, against Python's own and against malicious files."""

import collections
import gzip
import os
import pickle
import pickletools
import random
import struct

import pytest

from harness import BUILD, execute

NUMBERS = [sign * 2**bits + near for sign in (1, -1) for near in (-1, 0) for bits in range(73)]
NAMES = {tuple: "a tuple", list: "a list", dict: "a dict", set: "a set", frozenset: "a set"}


@pytest.fixture
def read(tmp_path):
    def read_each(*contents, megabytes=64):
        for number, content in enumerate(contents):
            (tmp_path / str(number)).write_bytes(content)
        reader, files = BUILD / "tests" / "print_pickles", range(len(contents))
        return execute(reader, megabytes, *files, cwd=tmp_path).stdout.splitlines()

    return read_each


def spell_scalar(value):
    if value is None or isinstance(value, bool):
        return "None:0:" if value is None else f"a bool:{value:d}:"
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return f"an integer:{value}:"
    if isinstance(value, int):
        return f"an integer:0:{pickle.encode_long(value).hex()}"
    if isinstance(value, float):
        return f"a float:{struct.unpack('q', struct.pack('d', value))[0]}:"
    if isinstance(value, str):
        return f"a string:0:{value.encode(errors='surrogatepass').hex()}"
    return f"bytes:0:{value.hex()}"


def spell(root):
    """Formats a value as print_pickles does."""
    words, seen, waiting = [], {}, [root]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            words.append(f"@{seen[id(value)]}")
        elif type(value) in NAMES:
            items = [x for pair in value.items() for x in pair] if type(value) is dict else [*value]
            words.append(f"{NAMES[type(value)]}:{len(items)}")
            if items:
                seen[id(value)] = len(seen)
            waiting += reversed(items)
        else:
            words.append(spell_scalar(value))
    return "".join(word + " " for word in words)


def random_scalar(generator, protocol):
    length = generator.choice([0, 1, 7, 255, 256])
    choices = [
        generator.choice([None, True, False, float("inf"), -0.0, 1 << 2100]),
        generator.choice(NUMBERS),
        generator.uniform(-1e9, 1e9),
        "".join(generator.choices("a\0\né\ud800😀", k=length)),
        generator.randbytes(length),  # before protocol 3, bytes are pickled as a call
    ]
    return generator.choice(choices[: 4 if protocol < 3 else 5])


def random_data(generator, protocol):
    """Values that share others, and that contain themselves."""
    made = [random_scalar(generator, protocol) for _ in range(20)]
    keys = [*made, *range(1100)]
    if protocol == 5:
        made.append(bytearray(generator.randbytes(9)))
    for _ in range(generator.randint(1, 40)):
        count = generator.choices([0, 1, 2, 3, 4, 9, 1001], weights=[9] * 6 + [1])[0]
        items, own_keys = generator.choices(made, k=count), generator.sample(keys, count)
        kinds = [items, tuple(items), dict(zip(own_keys, items, strict=True))]
        kinds += [set(own_keys), frozenset(own_keys)] * (protocol >= 4)
        made.append(generator.choice(kinds))
        older = generator.choice(made)
        if isinstance(older, list):
            older.append(made[-1])
    return made[::-1]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_random_data_reads_as_python_wrote_it(read, protocol):
    generator = random.Random(protocol)
    data = [random_data(generator, protocol) for _ in range(40)] + [["long " * 60_000] * 2]
    files = [pickle.dumps(each, protocol) for each in data]
    files[0], files[1] = gzip.compress(files[0]), pickletools.optimize(files[1])
    assert read(*files) == [spell(each) for each in data]


def test_opcodes_that_pickle_seldom_writes(read):
    eight = struct.pack("<Q", 2)
    files = [
        b"\x80\x02]r\x01\0\0\0(U\x01aT\x01\0\0\0bj\x01\0\0\0K\x072e.",
        b"\x80\x04(\x8d" + eight + b"ab\x8e" + eight + b"cd\x8b\x01\0\0\0\xff(N1(0N0t.",
    ]
    assert read(*files) == [spell(pickle.loads(each)) for each in files]


def test_every_opcode_that_makes_no_plain_data_is_refused_by_name(read):
    plain = {"NONE", "STOP", "MARK", "POP", "POP_MARK", "DUP", "TUPLE", "APPEND", "SETITEM"}
    refused = [op for op in pickletools.opcodes if op.proto == 0 and op.name not in plain]
    later = "STACK_GLOBAL OBJ NEWOBJ NEWOBJ_EX EXT1 EXT2 EXT4 BINPERSID NEXT_BUFFER READONLY_BUFFER"
    refused += [op for op in pickletools.opcodes if op.name in later.split()]
    lines = read(*[b"\x80\x05" + op.code.encode("latin-1") for op in refused])
    assert len(lines) == 24
    for op, line in zip(refused, lines, strict=True):
        assert f"is not data: its pickle has {op.name} at byte 2" in line


def test_a_call_is_named_and_not_made(read, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    old, new, ordered = read(
        pickle.dumps(Trap(), 2), pickle.dumps(Trap(), 5), pickle.dumps(collections.OrderedDict())
    )
    assert "has GLOBAL at byte 2, which would import posix.mkdir" in old
    assert "has STACK_GLOBAL" in new and "would import posix.mkdir" in new
    assert "would import collections.OrderedDict" in ordered
    assert not (tmp_path / "made").exists()


def test_every_prefix_is_truncated(read):
    whole = pickle.dumps({"a": [1, 70_000, 2**40, 2**70, 1.5, b"bytes", (None,)]}, 5)
    for size, line in enumerate(read(*[whole[:size] for size in range(len(whole))])):
        assert line.endswith(f"is truncated: it ends after {size} bytes")


HARMFUL = {
    b"\x8e" + b"\xff" * 8 + b"few": "is truncated",
    b"\x8b\xff\xff\xff\x7f": "is truncated",
    b"\x95" + b"\xff" * 8: "is truncated",
    b"Nr\xff\xff\xff\xff.": "LONG_BINPUT at byte 3 has a memo index that is out of range",
    b"j\xff\xff\xff\xff.": "refers to a value that is not there",
    b"Nq\x01h\x00.": "refers to a value that is not there",
    b"(" * 5000: "passes the limit of 4096 nested values",
    b"]" * 100_000: "pass the limit of 1 MB",
    b"N" + b"2" * 300_000: "pass the limit of 1 MB",
    b"B\0\0\x20\0" + bytes(2 << 20): "pass the limit of 1 MB",
    b"]Ne.": "APPENDS at byte 4 has no MARK",
    b"](Na.": "APPEND at byte 5 adds to a value of the wrong type",
    b"K\x01Na.": "adds to a value of the wrong type",
    b"}(Nu.": "has a key with no value",
    b"N(\x85.": "has too few values",
    b".": "STOP at byte 2 has no value",
    b"\xff": "0xff at byte 2 is no opcode",
    b"\x80\x06": "of protocol 6, and only 2 to 5 are read",
}


def test_harmful_pickles_are_refused_within_a_megabyte(read):
    lines = read(*[b"\x80\x05" + each for each in HARMFUL], megabytes=1)
    for line, expected in zip(lines, HARMFUL.values(), strict=True):
        assert expected in line


def test_depth_and_sharing_cost_only_their_bytes(read):
    deep, doubled = read(
        b"\x80\x02N" + b"\x85" * 30_000 + b".", b"\x80\x02N" + b"2\x86" * 200 + b".", megabytes=1
    )
    assert deep.count("a tuple:1") == 30_000
    assert doubled.count("a tuple:2") == 200 and doubled.count("@") == 199
