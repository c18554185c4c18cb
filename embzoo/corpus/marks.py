"""The negative ids in a stream of tokens."""

HOLE = -1
"""A removed token: it takes up a position and pairs with nothing."""
LINE_END = -2
"""Ends every window. Test `token <= LINE_END` to catch a document's end too."""
DOCUMENT_END = -3
"""Ends the last line of a document. Every stream ends with one."""
