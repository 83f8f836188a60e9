"""Old Office formats, RTF and OpenDocument, which LibreOffice turns into their modern equivalents."""

from collab_utils.documents import formats, libreoffice
from collab_utils.documents.archive import Archive
from collab_utils.documents.formats import plain
from collab_utils.documents.limits import Unreadable
from collab_utils.documents.office.package import refuse_locked
from collab_utils.documents.reading import Reading

_COMPOUND, _ZIP, _RTF = b"\xd0\xcf\x11\xe0", b"PK\x03\x04", b"{\\rtf"
_FORMATS = {  # how the file starts, and what it becomes
    "doc": (_COMPOUND, "docx"),
    "xls": (_COMPOUND, "xlsx"),
    "ppt": (_COMPOUND, "pptx"),
    "rtf": (_RTF, "docx"),
    "odt": (_ZIP, "docx"),
    "ods": (_ZIP, "xlsx"),
    "odp": (_ZIP, "pptx"),
    "xlsb": (_ZIP, "xlsx"),
}


def read(data: bytes, reading: Reading) -> None:
    suffix = "rtf" if data.startswith(_RTF) else formats.suffix_of(reading.name)
    signature, modern = _FORMATS[suffix]
    refuse_locked(data)
    if suffix == "xls" and plain.is_text(data) and not data.startswith(_COMPOUND):
        plain.read(data, reading)  # delimited text, named so that Excel opens it
        return
    if not data.startswith(signature):
        raise Unreadable(f"it is corrupt (it does not start as .{suffix} files do)")
    if signature == _ZIP:
        _check_zip(Archive(data, reading.budget))
    try:
        result = libreoffice.convert(lambda: data, suffix, modern)
    except libreoffice.NotInstalled as reason:
        reading.leave_out(f"left out; {reason.explain(f'let .{suffix} files be read')}")
    except libreoffice.NotConverted as reason:
        raise Unreadable(f"{reason}; it may be corrupt or locked") from None
    else:
        formats.reader(modern)(result, reading)


def _check_zip(archive: Archive) -> None:
    for member in archive.members:
        if member.filename == "META-INF/manifest.xml" and b"encryption-data" in archive.read(member):
            raise Unreadable("it is locked with a password")
