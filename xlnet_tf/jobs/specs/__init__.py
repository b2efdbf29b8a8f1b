"""What each kind of job is asked to do. Specs are made and checked before TensorFlow loads."""
