"""Vector files made elsewhere, and how they become models."""
