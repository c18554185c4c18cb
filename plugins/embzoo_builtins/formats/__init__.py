"""The formats in which vectors come in and go out."""
