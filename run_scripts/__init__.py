"""The commands that train and use models. Each loads TensorFlow only after reading its flags."""
