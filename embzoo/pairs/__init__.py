"""From a stream of tokens to pairs of word and context, counted and scored."""
