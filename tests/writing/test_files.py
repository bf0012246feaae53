"""`graphprune retain` loads documents from files and streams, and says where bad input is."""

import gzip
import json
import re
import subprocess
import tracemalloc
from datetime import UTC, datetime

import pytest

from graphprune import Error, InvalidDocument
from graphprune.memory import json_stream
from graphprune.memory.dates import read_date
from graphprune.memory.reader import Reader
from tests.support import GRAPHPRUNE, until

pytestmark = pytest.mark.usefixtures("memory")


ROWS = """
    SELECT document_id, text, event_date, ARRAY(
        SELECT canonical_name FROM unit_entities JOIN entities e ON e.id = entity_id WHERE unit_id = u.id ORDER BY 1)
    FROM memory_units u ORDER BY 1, 2
"""
NINE = datetime(2026, 3, 1, 9, tzinfo=UTC)


def line(name="d", **unit):
    return json.dumps({"id": name, "units": [{"text": "t", "entities": ["A"]} | unit]}, ensure_ascii=False)


@pytest.fixture
def load(db, tmp_path):
    def load(content, status=0):
        path = tmp_path / "in.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return db.json("retain", path, "--bank=b", status=status)

    return load


@pytest.fixture
def read(tmp_path):
    """The documents of a file, without a database. Raises the reader's error."""

    def read(content, name="in.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        reader = Reader(str(tmp_path / name))
        documents = [document for _, document in reader.documents()]
        if reader.error:
            raise reader.error
        return documents

    return read


FIRST = line("1", text="Zoë\u2028'%s' 😀", event_date="2026-03-01T09:00:00Z", embedding=[0.1, -2, 1e-50, 3e30])
SECOND = line(2**70, entities=[" B "])
LINES = ["{}\n{}\n", "{}\n{}", "\ufeff{}\r\n{}\r\n", "{}\r{}\r", "\n \n{}\n\n\t{} \n\n", "\ufeff{}\n\ufeff{}\n"]
OTHERS = ["[{},{}]", "\ufeff[\r\n{},\r\n{}\r\n]\r\n", "{}{}", "[{}]\n[]\n[{}]", "[{}]\n{}"]


def test_a_file_is_stored(db, load):
    load(f"[{FIRST}, {SECOND}]")
    assert db.rows(ROWS) == [("1", "Zoë\u2028'%s' 😀", NINE, ["A"]), (str(2**70), "t", None, ["B"])]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("form", LINES + OTHERS)
def test_every_layout_gives_the_same_documents(read, form, indent):
    texts = [json.dumps(json.loads(text), indent=indent) for text in (FIRST, SECOND)]
    assert read(form.format(*texts)) == read(FIRST) + read(SECOND)


@pytest.mark.parametrize("size", range(1, 14))
def test_a_document_may_be_cut_anywhere_between_slices(read, monkeypatch, size):
    whole = read(FIRST)
    monkeypatch.setattr(json_stream, "_SLICE", size)
    assert read(json.dumps([json.loads(FIRST)])) == whole
    assert read(f"[{line(text=chr(92) + 'ud83d is six characters')}]")
    with pytest.raises(Error, match="surrogate"):
        read(json.dumps([json.loads(line(text="cut \ud83d"))]))


def test_a_gzipped_file_is_read_and_a_cut_one_is_refused(read):
    packed = gzip.compress(f"{FIRST}\n{SECOND}".encode())
    assert read(packed, "in.jsonl.gz") == read(FIRST) + read(SECOND)
    with pytest.raises(Error, match="ended before"):
        read(packed[:-12], "in.jsonl.gz")
    with pytest.raises(Error, match=r"end its name in \.gz"):
        read(packed)


@pytest.mark.parametrize("empty", ["", "\n", "[]"])
def test_an_empty_file_has_no_documents(read, empty):
    assert read(empty) == []


def test_digests_stay_those_of_the_chunks_that_release_0_1_stored(read):
    (document,) = read(FIRST)
    assert document.chunks == ["01ed45485438ed55fcc58cf6e6d7459e20dc207c28a1fcfd1cfcef749d2c3203"]
    assert read(line(fact_type="world", score=float("nan"), note=10**30)) == read(line())


def test_the_memory_that_an_array_needs_does_not_follow_its_length(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_PIECE", 2**14)
    peaks = []
    for count in (200, 2000):
        (tmp_path / "in.json").write_text("[" + ",".join([line(text="t" * 500)] * count) + "]")
        tracemalloc.start()
        assert sum(1 for _ in Reader(str(tmp_path / "in.json")).documents()) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    "when",
    [
        *("2026-03-01T09:00:00.000Z", "2026-03-01 09:00", "2026-03-01T10:00+01:00", "20260301T090000Z"),
        *("2026-03-01t09:00z", "2026/03/01 09:00", "1 Mar 2026 9:00", "March 1, 2026 9am", "01-MAR-2026 09:00"),
        *("Sun, 01 Mar 2026 10:00:00 +0100", "Sun, 01 Mar 2026 09:00:00 GMT", "Sun, 01 Mar 2026 04:00:00 EST"),
        *("2026-03-01 09:00 UTC", "Sun Mar 01 2026 10:00:00 GMT+0100 (Central European Standard Time)"),
        *("2026-03-01 10:00 UTC+01:00", "2026/03/01 09:00Z", 1772355600000, 1772355600000.0),
    ],
)
def test_one_moment_is_one_content_however_it_is_spelled(read, when):
    assert read(line(event_date=when)) == read(line(event_date=NINE.isoformat()))


@pytest.mark.parametrize("when", ["2026/03/13", "13/03/2026", "3/13/2026", "13.03.2026", "March 13th, 2026"])
def test_a_date_that_can_mean_only_one_day_is_read(when):
    assert read_date(when) == datetime(2026, 3, 13, tzinfo=UTC)


@pytest.mark.parametrize(
    "when, cause",
    [
        *((when, "day or the month") for when in ("01/03/2026", "1.3.2026 09:00", "01-03-2026")),
        *(
            (when, "needs a day")
            for when in ("March 2026", "1 March", "2026", "09:00", "1 Mar 26", "Monday", "2026-03")
        ),
        *((when, "milliseconds") for when in (20260301, 1772355600, 0)),
        *((when, "needs to be an offset") for when in ("1 Mar 2026 09:00 IST", "1 Mar 2026 09:00 CST")),
        *((when, "not a date") for when in ("soon", "2026-02-30", "2026/13/01", True, [], 1e18, float("nan"))),
    ],
)
def test_a_date_is_never_guessed(when, cause):
    with pytest.raises(InvalidDocument, match=cause):
        read_date(when)


def test_an_entity_may_be_an_object(read):
    assert read(line(entities=[{"name": "Ada"}, {"text": "Bob"}, "Cy"])) == read(line(entities=["Ada", "Bob", "Cy"]))


def test_the_type_is_stored_and_what_is_replaced_or_unread_is_named(db, load, tmp_path):
    last = json.loads(line(fact_type="Experience", date="2026-03-01", entities=[{"name": "A", "kind": "person"}]))
    report = load("\n".join([line(text="first"), line("other"), json.dumps(last | {"title\x1b": ""})]))
    assert (report["documents_replaced"], report["replaced_ids"]) == (1, ["d"])
    assert report["unread_fields"] == ["title\x1b", "units[].date", "units[].entities[].kind"]
    assert db.rows("SELECT text, fact_type FROM memory_units ORDER BY document_id") == [
        ("t", "experience"),
        ("t", "world"),
    ]
    shown = db.cli("retain", tmp_path / "in.jsonl", "--bank=b").stdout
    assert "same id: 'd'" in shown and "'units[].date'" in shown and "\x1b" not in shown


def test_units_are_matched_by_all_of_their_content(db, load):
    load(line(entities=["A", "B"]))
    assert load(line(entities=["B", "A"]))["chunks_kept"] == 1
    assert load(line(entities=["A", "C"], event_date="2026-03-01"))["chunks_removed"] == 1
    assert db.rows(ROWS) == [("d", "t", NINE.replace(hour=0), ["A", "C"])]


@pytest.mark.parametrize("form", ["{}", "[{}]"])
@pytest.mark.parametrize(
    "bad, cause",
    [
        ('{"id": "d", "units": [', "not valid JSON"),
        ("1", "must be a JSON object"),
        ('{"id": "d", "facts": []}', "needs the key 'units'; it has 'id', 'facts'"),
        (line(""), "1 to 2000 bytes"),
        (line(text=None), "unit 1: a unit's text must be a string"),
        (line(text="a\0b"), "NUL"),
        (line().replace('"t"', r'"\ud83d"'), "surrogate"),
        (line().replace('"t"', r'"\ude00"'), "surrogate"),
        (line(entities="Ada"), "list of names"),
        (line(entities=[{"label": "Ada"}]), "an entity needs the key 'name'"),
        (line(entities=["x" * 513]), "1 to 512 characters"),
        (line(entities=list(map(str, range(1001)))), "at most 1000"),
        (line(event_date="01/02/2026"), "'01/02/2026' is ambiguous"),
        (line(embedding=[1e39]), "finite numbers"),
        (line(fact_type="x" * 101), "1 to 100 characters"),
        ('{"id": ' + "[" * 2000, "nested"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_document_is_refused_with_its_line_and_cause(read, form, bad, cause):
    with pytest.raises(Error, match=f"^line 2[:,].*{re.escape(cause)}"):
        read(f"{FIRST}\n{form.format(bad)}\n")


def test_a_fault_in_an_array_names_the_document_and_where_it_begins(read):
    text = json.dumps([json.loads(line()), json.loads(line(text="here"))], indent=1)
    with pytest.raises(Error, match=r"^line 13, document 2: unit 1: a unit's text"):
        read(text.replace('"here"', "1"))
    with pytest.raises(Error, match=r"^line 13, document 2: not valid JSON: invalid char.*, on line 17$"):
        read(text.replace('"here"', "here"))
    with pytest.raises(Error, match="ends before its last bracket"):
        read(text[:-1])


def test_the_first_embedding_of_a_file_sets_the_length(read):
    with pytest.raises(Error, match=r"^line 2: .* has 3 numbers and those before it have 2"):
        read(line("a", embedding=[1, 2]) + "\n" + line("b", embedding=[1, 2, 3]))


@pytest.mark.parametrize(
    "unit, count, cause",
    [
        ({"text": "t", "entities": []}, 1_200_000, "100,000 units"),
        ({"text": "t", "entities": list(map(str, range(1000)))}, 200, "5,000,000 pairs"),
        ({"text": "t" * 2**20, "entities": []}, 70, "64 MiB"),
    ],
    ids=["units", "pairs", "bytes"],
)
def test_a_document_past_a_limit_is_refused_within_1_gib(db, tmp_path, unit, count, cause):
    (tmp_path / "in.json").write_text('{"id": "d", "units": [' + ",".join([json.dumps(unit)] * count) + "]}")
    capped = ["sh", "-c", 'ulimit -d 1048576 && exec "$@"', "sh", *GRAPHPRUNE]
    command = [*capped, "retain", tmp_path / "in.json", "--bank=b", "--dsn", db.dsn]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "line 1: " in done.stderr and cause in done.stderr
    assert db("SELECT count(*) FROM documents") == 0


def test_a_document_of_too_many_small_values_is_refused(read, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_TOKENS", 1000)
    with pytest.raises(Error, match="at most 1,000 keys, values and brackets"):
        read(json.dumps({"id": "d", "units": [], "other": [{}] * 1000}, indent=1))


@pytest.mark.parametrize(
    "bad, cause",
    [(b"{", "not valid JSON"), (line(text="é").encode("latin-1"), "not UTF-8")],
    ids=["syntax", "encoding"],
)
def test_a_bad_line_stops_the_load_says_what_was_written_and_can_be_mended(db, load, bad, cause):
    before, after = f"{line('a')}\n\n{line('b')}\n".encode(), f"\n{line('z')}".encode()
    (error,) = load(before + bad + after, status=1)["errors"]
    assert error.startswith("line 4: ") and cause in error and "2 documents were already written" in error
    assert db("SELECT array_agg(id ORDER BY id) FROM documents") == ["a", "b"]
    report = load(before + line("c").encode() + after)
    assert (report["chunks_kept"], report["units_written"]) == (2, 2)


def test_a_line_that_the_database_refuses_is_named_too(db, load):
    db("ALTER TABLE documents ADD CHECK (id <> 'b')")
    (error,) = load(f"{line('a')}\n{line('b')}", status=1)["errors"]
    assert error.startswith("line 2: ") and "check constraint" in error


def test_the_largest_values_that_the_reader_lets_through_can_be_stored(db, load):
    def noise(length):
        return "".join(chr(0x20000 + n * 7919 % 40000) for n in range(length))

    load(line(noise(500), entities=[noise(512)]))
    assert db.rows(ROWS)[0][::3] == (noise(500), [noise(512)])


def test_a_missing_file_is_one_line(db, tmp_path):
    done = db.cli("retain", tmp_path / "none", "--bank=b")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "cannot read" in done.stderr


def test_standard_input_is_streamed_and_a_quiet_pipe_does_not_stop_the_ceiling(db):
    command = [*GRAPHPRUNE, "retain", "-", "--bank=b", "--wall-timeout=3", "--dsn", db.dsn]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        print(line(), file=process.stdin, flush=True)
        until(lambda: db("TABLE documents"))
        assert process.wait(30) == 1
        assert "ceiling of 3 s was reached (stage read); 1 document was already written" in process.stderr.read()
