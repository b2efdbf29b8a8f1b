"""The small cases that the 2019 code computed, in this project's conventions."""

import numpy as np
from keras import ops

from tests.support import GOLDEN, read_json


class Case:
    def __init__(self, name):
        self.folder = GOLDEN / "layers" / name
        self.prefix = self.folder / "xlnet_model.ckpt"
        self.options = read_json(self.folder / "options.json")
        self.arrays = dict(np.load(self.folder / "case.npz"))

    def __getitem__(self, key):
        return self.arrays[key]

    def under(self, prefix):
        return {k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)}

    def inputs(self):
        given = self.under("in/")
        inputs = {"token_ids": given["input_ids"].astype(np.int32)}
        if "segment_ids" in given:
            inputs["segment_ids"] = given["segment_ids"].astype(np.int32)
        if "input_mask" in given:
            inputs["padding_mask"] = given["input_mask"] == 0
        return inputs


def assert_close(actual, expected, tolerance=1e-4, name=""):
    actual = ops.convert_to_numpy(actual)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=name)
