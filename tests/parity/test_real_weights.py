"""The released Base weights against the continuation that transformers' own test holds them to.

For its first token, transformers appends a dummy to the prompt, hides the dummy from everyone, and
asks the query stream there. So the whole prompt is context, its closing <sep> <cls> included; there
are no segments and no memory; and the target stands one place after <cls>. That is this project's
first step too. Later steps differ: transformers reads the last two tokens again, as context.
"""

import os

import numpy as np
import pytest

from run_scripts import convert_checkpoint
from tests import support
from tests.checkpoints.support import SQUARE
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.setup_check.checks import FIRST_TOKEN, PROMPT
from xlnet_tf.text.symbols import MASK_ID

pytestmark = pytest.mark.slow


def first_step(path, prompt):
    """Returns the token that greedy decoding picks, and the candidates for a gap in its place."""
    generator = XLNetGenerator.from_checkpoint(path)
    [continued] = generator.generate([prompt], sampler="greedy", max_new_tokens=1)
    [filled] = generator.fill_in([[*prompt, MASK_ID]])
    return continued["ids"], filled["candidates"][0]


@pytest.mark.skipif(
    not os.environ.get("XLNET_TF_BASE"),
    reason="needs the released Base weights: set XLNET_TF_BASE to their folder or zip",
)
def test_base_predicts_the_published_first_token():
    ids, candidates = first_step(os.environ["XLNET_TF_BASE"], PROMPT)
    assert ids == [FIRST_TOKEN]
    assert candidates[0]["id"] == FIRST_TOKEN


def test_the_first_step_is_that_of_transformers(tiny_vocabulary, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    release, converted = tmp_path / "release", tmp_path / "converted"
    support.write_release(release, tiny_vocabulary, SQUARE)
    flags = {"model_dir": release, "output_dir": converted, "output_format": "huggingface"}
    support.run(convert_checkpoint.main, **flags)
    prompt = [i if i < SQUARE.n_token else 9 + i % 400 for i in PROMPT]
    theirs = transformers.XLNetLMHeadModel.from_pretrained(converted).generate(
        torch.tensor([prompt]),
        do_sample=False,
        max_new_tokens=1,
        output_logits=True,
        return_dict_in_generate=True,
    )
    probabilities, likeliest = theirs.logits[0][0].softmax(-1).topk(5)

    ids, candidates = first_step(release, prompt)
    assert ids == theirs.sequences[0, len(prompt) :].tolist()
    assert [c["id"] for c in candidates] == likeliest.tolist()
    np.testing.assert_allclose([c["probability"] for c in candidates], probabilities, rtol=1e-4)
