"""What Word, Excel and PowerPoint files have in common.

The XML is read directly. The libraries that write these files show only the elements that they model, and pass over
text boxes, tracked changes, equations and diagrams without a word.
"""
