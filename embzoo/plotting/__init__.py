"""Pictures of models and studies. matplotlib is imported only when one is drawn."""
