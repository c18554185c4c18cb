"""The one way to open a file, to read a table and to query one; and downloads."""
