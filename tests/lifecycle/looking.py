"""Look through a folder as someone would who wanted to find a name in it."""

import io
import zipfile

import pandas as pd


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def found(folder, *planted):
    """Return each file that has a planted text in its path or content, unzipped and in any case."""
    return sorted(
        name
        for name, data in snapshot(folder).items()
        if any(text.lower() in f"{name}\n{_opened(data)}".lower() for text in planted)
    )


def _opened(data):
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return "\n".join(f"{member}\n{_opened(archive.read(member))}" for member in archive.namelist())
    if data.startswith(b"PAR1"):
        return pd.read_parquet(io.BytesIO(data)).to_csv()
    return data.replace(b"\0", b"").decode("utf-8", errors="replace")
