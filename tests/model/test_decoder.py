import numpy as np
import pytest

from tests.generation_support import pretraining_mask
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.decoder import Decoder
from xlnet_tf.model.language_model import XLNetLanguageModel


def whole_text_logits(model, prompt, targets):
    ids = [*prompt, *targets]
    inputs = {
        "token_ids": np.array([ids]),
        "attention_mask": pretraining_mask(len(prompt), len(ids)),
        "target_positions": np.arange(len(prompt), len(ids))[None],
    }
    return model(inputs)["logits"][0]


@pytest.mark.parametrize("clamp_len", [-1, 2])
def test_steps_give_the_logits_of_pretraining_s_two_streams(tiny_release, clamp_len):
    model = XLNetLanguageModel(XLNetBackbone.from_checkpoint(tiny_release, clamp_len=clamp_len))
    decoder, random = Decoder(model), np.random.default_rng(0)
    prompts, targets = random.integers(9, 500, (2, 5)), random.integers(9, 500, (2, 4))
    real = np.array([[True] * 5, [False] * 3 + [True] * 2])
    expected = np.stack(
        [whole_text_logits(model, prompts[i][real[i]], targets[i]) for i in range(2)]
    )

    logits, cache = decoder.step(prompts, real, decoder.empty_cache(2, 5, 9))
    np.testing.assert_allclose(logits, expected[:, 0], atol=1e-5)
    rows = np.array([1, 0, 1])
    cache, real = cache.of_rows(rows), real[rows]
    for step in range(1, 4):
        last = targets[rows, step - 1, None]
        real = np.pad(real, [(0, 0), (0, 1)], constant_values=True)
        logits, cache = decoder.step(last, real, cache)
        np.testing.assert_allclose(logits, expected[rows, step], atol=1e-5)
