"""From the text that users have to documents of ids."""
