"""Questions that take many builds, or several models, to answer."""
