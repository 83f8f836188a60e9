"""A file of no known format: text if it looks like text, as source code in any language does."""

from collab_utils.documents.formats import plain
from collab_utils.documents.reading import Reading


def read(data: bytes, reading: Reading) -> None:
    if plain.is_text(data):
        plain.read(data, reading)
    else:
        reading.leave_out("left out, since files of this type are not read")
