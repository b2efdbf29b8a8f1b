"""SavedModels for TensorFlow Serving, with raw text in and answers out."""
