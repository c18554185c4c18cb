"""What flows through a build: documents, corpus, window, counts and embedding."""
