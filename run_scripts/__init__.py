"""The commands that train and use models. Each loads TensorFlow only after reading its flags."""

from pathlib import Path

RECIPES = Path(__file__).with_name("recipes")
