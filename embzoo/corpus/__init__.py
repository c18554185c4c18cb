"""From the text that users have to a stream of word ids."""
