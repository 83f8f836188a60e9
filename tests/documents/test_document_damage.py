"""Corrupt, locked and oversized files."""

import struct

import pytest
from documents.specimens import SPECIMENS, WRITING, edited, image, pdf, unzipped, word, workbook, zipped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from collab_utils.documents import limits

FILES = {name: make for name, (make, _) in SPECIMENS.items()} | {
    "work.png": image,
    "work.zip": lambda: zipped({"a.txt": b"work " * 50, "b.pdf": pdf(WRITING.format("x"))}),
}
seeded = settings(
    max_examples=15, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def assert_refused(document, reason):
    assert document.status == "unreadable"
    assert reason in " ".join(document.warnings)


def with_header_field(data, offset, layout, value):
    """Change a field of the first member in a zip's directory."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.index(b"PK\x01\x02") + offset, value)
    return bytes(changed)


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"work.html"}))
@pytest.mark.parametrize("share", [0.1, 0.5, 0.7])
def test_a_cut_off_file_is_unreadable(read, name, share):
    data = FILES[name]()
    assert_refused(read(name, data[: int(len(data) * share)], pictures=True), "corrupt")


@pytest.mark.parametrize("name", FILES)
@seeded
@given(st.data())
def test_a_garbled_file_gives_a_result_and_any_refusal_a_reason(read, monkeypatch, name, data):
    def garbled(content):
        start = data.draw(st.integers(0, len(content)))
        return content[:start] + data.draw(st.binary(max_size=8)) + content[start + data.draw(st.integers(0, 99)) :]

    monkeypatch.setattr(limits, "PICTURE_SIDE", 50)
    content = FILES[name]()
    if content.startswith(b"PK") and data.draw(st.booleans()):  # damage from outside seldom gets past the checksums
        parts = unzipped(content)
        part = data.draw(st.sampled_from(sorted(parts)))
        content = zipped(parts | {part: garbled(parts[part])})
    else:
        content = garbled(content)
    document = read(name, content, pictures=data.draw(st.booleans()))
    assert document.status in ("ok", "empty") or document.warnings
    assert all(warning.startswith(name) for warning in document.warnings)
    assert b"\0" not in document.text.encode("utf-8")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")),
        ("a.zip", with_header_field(zipped({"a.txt": b"x"}), 8, "<H", 1)),
        ("a.odt", zipped({"META-INF/manifest.xml": b"<manifest:encryption-data/>"})),
        ("a.pdf", pdf("", trailer=f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >>")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_password_is_given_as_the_reason(read, name, data):
    assert_refused(read(name, data), "locked with a password")


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("FILE_BYTES", "work.html"),
        ("XML_BYTES", "work.docx"),
        ("TOTAL_BYTES", "work.zip"),
        ("CHARACTERS", "work.ipynb"),
        ("CELLS", "work.xlsx"),
        ("FILES", "work.zip"),
        ("PDF_PAGES", "work.pdf"),
        ("PIXELS", "work.png"),
    ],
)
def test_each_limit_is_enforced(read, monkeypatch, limit, name):
    monkeypatch.setattr(limits, limit, 0)
    assert_refused(read(name, FILES[name](), pictures=True), "over the limit")


def test_a_zip_bomb_is_refused_from_its_directory_alone(read):
    bomb = with_header_field(zipped({"a.txt": b"x"}), 24, "<I", 4_000_000_000)
    assert_refused(read("a.zip", bomb), "unpacked, it takes 4,000 MB, over the limit of 500 MB")


def test_a_zip_that_understates_its_size_is_corrupt(read):
    assert_refused(read("a.zip", with_header_field(zipped({"a.txt": b"x" * 100_000}), 24, "<I", 10)), "corrupt")


def test_zips_nest_three_deep_and_no_deeper(read):
    data = zipped({"b.zip": zipped({"c.zip": zipped({"a.txt": b"core"})})})
    assert read("a.zip", data).text.endswith("=== a.zip/b.zip/c.zip/a.txt ===\n\ncore")
    assert_refused(read("outer.zip", zipped({"a.zip": data})), "nested deeper")


@pytest.mark.parametrize(
    ("name", "make", "part"), [("a.docx", word, "word/document.xml"), ("a.xlsx", workbook, "xl/worksheets/sheet1.xml")]
)
def test_an_xml_entity_cannot_pull_in_a_file(read, tmp_path, name, make, part):
    (tmp_path / "private").write_bytes(b"private")
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    data = edited(edited(make(), part, "w04|w03", "&e;"), part, "(?=<w:document|<worksheet)", doctype)
    document = read(name, data)
    assert_refused(document, "DOCTYPE")
    assert "private" not in document.text


@pytest.mark.parametrize(
    ("limit", "amount", "reason"), [("SECONDS", 1, "limit of 1 s"), ("MEMORY_BYTES", 200_000_000, "200 MB of memory")]
)
def test_a_file_that_would_take_the_machine_is_given_up_and_the_next_is_read(read, monkeypatch, limit, amount, reason):
    monkeypatch.setattr(limits, limit, amount)
    paths = "0 0 m 9 9 l 5 0 l S\n" * 3_000_000
    document = read("work.zip", zipped({"a.pdf": pdf(paths), "b.txt": b"still here"}))
    assert_refused(document, reason)
    assert document.warnings[0].startswith("work.zip/a.pdf") and document.text.endswith("still here")
