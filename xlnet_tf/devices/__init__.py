"""Where it runs: tf.distribute strategies, and a batch's division among replicas."""
