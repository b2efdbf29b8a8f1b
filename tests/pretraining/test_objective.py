import keras
import numpy as np
import pytest
import tensorflow as tf

from benchmarks.scatters import scatter_sizes
from tests.parity.cases import Case
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.pretraining.objective import Pretraining
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.pretraining.records.ranks import draw_ranks

SETTINGS = RecordSettings(seq_len=12, reuse_len=5, num_predict=10)


def make_task(**options):
    """Three layers with large weights, so that any leak would show."""
    prefix = Case("two_stream").prefix
    backbone = XLNetBackbone.from_checkpoint(prefix, mem_len=7, reuse_len=5, **options)
    return Pretraining(XLNetLanguageModel(backbone), SETTINGS)


@pytest.fixture(scope="module")
def task():
    return make_task()


def make_batch(rows, marked=(0, 1, 2, 3, 4, 6, 9)):
    """Copies of one row, with its memory. By default one query has no token to look at."""
    random = np.random.default_rng(0)
    row = {
        "token_ids": np.int32([*random.integers(9, 60, 10), 4, 3]),
        "segment_ids": np.int32([0] * 8 + [1] * 3 + [2]),
        "is_masked": np.isin(np.arange(12), marked),
        "ranks": draw_ranks(random, SETTINGS.parts, 5).astype(np.int32),
        "backward": False,
        "continues": True,
        "memory": random.normal(size=(3, 7, 20)).astype(np.float32),
    }
    batch = {name: np.stack([value] * rows) for name, value in row.items()}
    return batch, batch.pop("memory")


@pytest.mark.parametrize("has_memory", [True, False])
def test_a_targets_logits_depend_on_the_earlier_targets_and_on_no_others(task, has_memory):
    batch, memory = make_batch(8)
    positions = np.flatnonzero(batch["is_masked"][0])
    batch["token_ids"][np.arange(1, 8), positions] += 1  # Row i + 1 has another target i.
    logits = task.guess(batch, memory if has_memory else None).logits.numpy()[:, :7]
    changed = np.abs(logits[1:] - logits[0]).max(-1) > 1e-5
    turn = batch["ranks"][0, positions] + 100 * (positions >= SETTINGS.reuse_len)
    assert changed.tolist() == (turn[:, None] < turn).tolist()


def test_a_row_that_starts_another_text_forgets_the_last(task):
    batch, memory = make_batch(3)
    batch["continues"][0], memory[1] = False, 0
    forgetting, blank, remembering = task.guess(batch, memory).logits.numpy()
    np.testing.assert_allclose(forgetting, blank, atol=1e-5)
    assert np.abs(remembering - blank).max() > 0.01


def test_hits_count_the_targets_that_are_the_likeliest_token():
    task, (batch, memory) = make_task(), make_batch(1, marked=[2, 7, 10])
    task.model.output_layer.bias.assign(100.0 * (np.arange(61) == batch["token_ids"][0, 7]))
    assert task.guess(batch, memory).hits().numpy().tolist() == [[0, 1] + [0] * 8]


@pytest.mark.slow
def test_a_step_compiles_with_static_shapes_in_bfloat16():
    task, (batch, memory) = make_task(dtype="mixed_bfloat16"), make_batch(2)

    @tf.function(jit_compile=True, autograph=False)
    def step(batch, memory):
        with tf.GradientTape() as tape:
            total, *_ = task.loss(batch, memory, tf.constant([1, 2]))
        return tape.gradient(total, [weight.value for weight in task.model.trainable_weights])

    assert "[<=" not in step.experimental_get_compiler_ir(batch, memory)(stage="hlo")


@pytest.mark.slow
def test_no_scatter_of_a_compiled_step_has_more_indices_than_the_batch_has_tokens(task):
    batch, memory = make_batch(2)
    assert scatter_sizes(task, batch, memory) == [batch["token_ids"].size]  # The embeddings'.


def test_the_model_saves_as_a_keras_file(task, tmp_path):
    inputs = {"token_ids": make_batch(1)[0]["token_ids"], "target_positions": np.int32([[3]])}
    task.model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(inputs)["logits"], task.model(inputs)["logits"])
