"""Where models are kept, found and named."""
