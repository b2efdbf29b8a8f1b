import itertools
import math
import shutil

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from tests.generation_support import Uncached
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.text.symbols import EOD_ID, MASK_ID

pytestmark = pytest.mark.slow

PROMPTS = [[20, 31, 42, 53, 64, 75, 86], [97], [108, 119, 130]]


@pytest.fixture(scope="module")
def generator(tiny_release):
    generator = XLNetGenerator.from_checkpoint(tiny_release, batch_size=2)
    for name, weight in named_weights(generator.model).items():
        if "rel_attn" in name and "kernel" in name:  # Or it says one token whatever it has read.
            weight.assign(4 * weight)
    return generator


@pytest.fixture(scope="module")
def uncached(generator):
    return Uncached(generator.model)


@pytest.fixture
def likely_end(generator):
    """Makes <eod> about as likely as the likeliest pieces."""
    bias = generator.model.output_layer.bias
    before = bias.numpy()
    bias.assign(before + 2 * (np.arange(len(before)) == EOD_ID))
    yield
    bias.assign(before)


def ids_of(answers):
    return [answer["ids"] for answer in answers]


def beam_search(uncached, prompt, width, count):
    beams = [(0.0, [])]
    for _ in range(count):
        longer = [(total, ids) for total, ids in beams if EOD_ID in ids]
        for total, ids in (beam for beam in beams if EOD_ID not in beam[1]):
            log_probs = log_softmax(uncached.next_logits(prompt, ids))
            longer += [(total + log_prob, [*ids, i]) for i, log_prob in enumerate(log_probs)]
        beams = sorted(longer, reverse=True)[:width]
    return [i for i in beams[0][1] if i != EOD_ID]


def test_cached_greedy_decoding_gives_the_tokens_of_uncached(generator, uncached):
    expected = [uncached.greedy(prompt, 12) for prompt in PROMPTS]
    assert len(set(itertools.chain(*expected))) > 10
    assert ids_of(generator.generate(PROMPTS, sampler="greedy", max_new_tokens=12)) == expected


def test_beam_search_equals_one_without_a_cache(generator, uncached):
    expected = [beam_search(uncached, prompt, 3, 6) for prompt in PROMPTS]
    assert expected != [uncached.greedy(prompt, 6) for prompt in PROMPTS]
    found = generator.generate(PROMPTS, sampler="beam", num_beams=3, max_new_tokens=6)
    assert ids_of(found) == expected


@pytest.mark.usefixtures("likely_end")
def test_a_beam_that_has_ended_keeps_its_probability(generator, uncached):
    found = generator.generate(PROMPTS, sampler="beam", num_beams=3, max_new_tokens=6)
    assert any(answer["ended"] for answer in found)
    assert ids_of(found) == [beam_search(uncached, prompt, 3, 6) for prompt in PROMPTS]


@pytest.mark.usefixtures("likely_end")
def test_each_row_stops_at_the_end_of_its_document(generator):
    answers = generator.generate(PROMPTS * 2, top_k=3, max_new_tokens=8, seed=0)
    assert len({len(ids) for ids in ids_of(answers)}) > 2
    for answer in answers:
        assert EOD_ID not in answer["ids"]
        assert answer["ended"] == (len(answer["ids"]) < 8)


@pytest.mark.parametrize("options", [{"top_k": 3}, {"sampler": "top_p", "top_p": 0.03}])
def test_draws_come_from_the_top_and_follow_the_seed(generator, uncached, options):
    def draw(seed):
        return ids_of(generator.generate(PROMPTS, max_new_tokens=8, seed=seed, **options))

    assert draw(1) == draw(1) != draw(2)
    ranks = []
    for prompt, ids in zip(PROMPTS, draw(1), strict=True):
        for step, piece_id in enumerate(ids):
            probabilities = softmax(uncached.next_logits(prompt, ids[:step]))
            likelier = probabilities[probabilities > probabilities[piece_id]]
            assert len(likelier) < 3 if "top_k" in options else likelier.sum() <= 0.03
            ranks.append(len(likelier))
    assert max(ranks) > 0


def test_a_continuation_reads_on_from_its_prompt(generator):
    tokenizer = generator.tokenizer
    for answer in generator.generate(["the value"] * 6, top_k=999, max_new_tokens=3, seed=0):
        whole = tokenizer.decode(tokenizer.encode("the value") + answer["ids"])
        assert "the value" + answer["continuation"] == whole


def test_an_empty_prompt_opens_a_document(generator, uncached):
    [answer] = generator.generate([""], sampler="greedy", max_new_tokens=4)
    assert answer["ids"] == uncached.greedy([EOD_ID], 4)


def test_a_score_is_the_product_of_the_next_token_probabilities(generator, uncached):
    for ids, answer in zip(PROMPTS, generator.score(PROMPTS), strict=True):
        expected = [
            log_softmax(uncached.next_logits([EOD_ID], ids[:step]))[piece_id]
            for step, piece_id in enumerate(ids)
        ]
        np.testing.assert_allclose(answer["token_log_probs"], expected, atol=1e-5)
        assert answer["log_prob"] == pytest.approx(sum(expected))
        assert answer["perplexity"] == pytest.approx(math.exp(-np.mean(expected)), rel=1e-5)
        assert answer["tokens"] == generator.tokenizer.pieces(ids)


def test_an_empty_text_is_certain_and_has_no_perplexity(generator):
    [answer] = generator.score([" "])
    assert answer == {"log_prob": 0, "perplexity": None, "tokens": [], "token_log_probs": []}


@pytest.mark.parametrize("stand_in", [0, MASK_ID, 321])
def test_one_call_fills_in_a_word_whatever_id_stands_there(generator, stand_in):
    texts = [[20, MASK_ID, 42, 53, MASK_ID], [31, 64, MASK_ID], [MASK_ID, 75]]
    for ids, answer in zip(texts, generator.fill_in(texts, num_candidates=3), strict=True):
        is_gap = np.equal([ids], MASK_ID)
        inputs = {
            "token_ids": np.where(is_gap, stand_in, ids),
            "target_positions": np.flatnonzero(is_gap)[None],
        }
        expected = softmax(generator.model(inputs)["logits"][0], -1)
        for candidates, probabilities in zip(answer["candidates"], expected, strict=True):
            likeliest = np.argsort(-probabilities)[:3]
            assert [c["id"] for c in candidates] == likeliest.tolist()
            found = [c["probability"] for c in candidates]
            np.testing.assert_allclose(found, probabilities[likeliest], rtol=1e-4)


@pytest.mark.parametrize("text", ["{} value", "is {} value.", "is {}.", "is {}, {}'s a"])
def test_the_text_around_a_gap_is_cut_as_around_a_word(generator, text):
    tokenizer, word = generator.tokenizer, "the"
    expected = tokenizer.encode(text.format(word, word))
    expected = [
        MASK_ID if piece.lstrip("▁") == word else piece_id
        for piece_id, piece in zip(expected, tokenizer.pieces(expected), strict=True)
    ]
    assert generator.prompts.to_fill(text.format("<mask>", "<MASK>")).ids == expected


def test_a_preamble_is_a_document_before_the_text(tiny_release, generator):
    primed = XLNetGenerator.from_checkpoint(tiny_release, preamble="a list")
    before = [*generator.tokenizer.encode("a list"), EOD_ID]
    for encode in (primed.prompts.to_fill, primed.prompts.to_score, primed.prompts.to_continue):
        assert encode([20, MASK_ID]) == (before, [20, MASK_ID])
    assert primed.score([[20, 31]])[0]["tokens"] == generator.tokenizer.pieces([20, 31])


@pytest.mark.parametrize(
    ("method", "texts", "options", "message"),
    [
        ("generate", "one text", {}, r"generate\(\[input\]\)"),
        ("score", [20, 31], {}, "a string or a list of ids"),
        ("score", [b"bytes"], {}, "a string or a list of ids"),
        ("score", [[20, 500]], {}, "outside the vocabulary"),
        ("score", [[20] * 1024], {}, "1025 tokens, and max_seq_length is 1024"),
        ("fill_in", ["no gap"], {}, "no <mask>"),
        ("generate", ["a"], {"top_p": 0.5}, "top_p is for sampler=top_p"),
        ("generate", ["a"], {"sampler": "beams"}, "Did you mean 'beam'"),
        ("generate", ["a"], {"max_tokens": 3}, "Did you mean 'max_new_tokens'"),
        ("generate", ["a"], {"temperature": 0}, "at least"),
    ],
)
def test_bad_calls_are_refused(generator, method, texts, options, message):
    with pytest.raises(XLNetError, match=message):
        getattr(generator, method)(texts, **options)


def test_a_fine_tuned_model_is_refused(generator, tiny_release, tmp_path):
    for name in ("spiece.model", "xlnet_config.json"):
        shutil.copy(tiny_release / name, tmp_path)
    weights = named_weights(generator.model.backbone)
    kept = {name: value.numpy() for name, value in weights.items() if "mask_emb" not in name}
    Checkpoint.write(tmp_path / "model.ckpt-1", kept)
    with pytest.raises(XLNetError, match="not a language model"):
        XLNetGenerator.from_checkpoint(tmp_path)


def test_a_pretrained_model_knows_some_english(shared):
    generator = XLNetGenerator.from_checkpoint(shared / "golden/release")
    right, wrong = generator.score(["She opened the door.", "Door the opened she."])
    assert right["perplexity"] < wrong["perplexity"] / 2
    [answer] = generator.fill_in(["She opened the <mask>, and went in."])
    assert "door" in [candidate["word"] for candidate in answer["candidates"][0]]


def test_a_pretrained_model_continues_prose_as_it_would_without_a_cache(shared):
    generator = XLNetGenerator.from_checkpoint(shared / "golden/release")
    uncached = Uncached(generator.model)
    texts = ["It was a dark night, and", "I", "“My dear Watson,” said he", "She had not been"]
    prompts = [generator.tokenizer.encode(text) for text in texts]
    answers = generator.generate(prompts, sampler="greedy", max_new_tokens=16)
    found = [answer["ids"] + [EOD_ID] * answer["ended"] for answer in answers]
    assert len(set(itertools.chain(*found))) > 10
    assert found == [uncached.greedy(p, len(ids)) for p, ids in zip(prompts, found, strict=True)]
