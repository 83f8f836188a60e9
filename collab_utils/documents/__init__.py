"""Deliverables and reference files, turned into what a judge sees.

Whatever a person sees on opening a file reaches the text once and in order, or a warning says what was left out.
"""

from collab_utils.documents.contents import READER_VERSION, Document, Picture
from collab_utils.documents.extraction import extract, files_in

__all__ = ["READER_VERSION", "Document", "Picture", "extract", "files_in"]
