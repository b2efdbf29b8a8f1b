"""The paper's settings for its tasks, each as a file of flags in this folder."""

import json
from collections.abc import Mapping
from pathlib import Path

from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.options import Rule, Values

RECIPES = Path(__file__).parent


def with_recipe(given: Values, rules: Mapping[str, Rule]) -> Values:
    """Adds the options of the `recipe` that is given, if any, but for those that are given too."""
    if not (name := str(given.get("recipe") or "").lower()):
        return given
    paths = {path.stem: path for path in sorted(RECIPES.glob("*.flags"))}
    if name not in paths:
        raise unknown("recipe", name, paths)
    replaced, values = {rules[option].replaces for option in given}, dict[str, object]()
    for line in paths[name].read_text().splitlines():
        option, _, text = line.removeprefix("--").partition("=")
        if line.startswith("--") and option not in rules:
            raise XLNetError(f"{flag('recipe', name)} is for another task: it sets {option}.")
        if line.startswith("--") and option not in replaced:
            values[option] = text if str in rules[option].types else json.loads(text or "true")
    return {**values, **given}
