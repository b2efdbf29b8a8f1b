"""XLNet for Keras 3 and TensorFlow."""
