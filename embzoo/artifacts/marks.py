"""The negative ids in a stream of tokens."""

HOLE = -1
"""A removed token: it takes up a position and pairs with nothing."""
LINE_END = -2
"""Ends every window. Test `token <= LINE_END` to catch a document's end too."""
DOCUMENT_END = -3
"""Ends the last line of a document. Every stream ends with one."""
PUNCTUATION = -4
"""Only in `Corpus.punctuated()`: where punctuation stood. It takes up no position."""
MARKS = (DOCUMENT_END, LINE_END, HOLE)
"""In rising order: at the end of a table of word ids, each mark indexes itself."""
DRAWS_PER_MASK = 16
"""The subsampling draws whose bits share one uint16."""
