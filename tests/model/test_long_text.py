import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.long_text_support import write_one_layer_release
from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError
from xlnet_tf.data.rows import Padding
from xlnet_tf.task import TOKEN_AXES
from xlnet_tf.tasks.classification.long_text import LongTextClassifier
from xlnet_tf.text.packing import pack
from xlnet_tf.text.segments import cut_segments, memory_options

pytestmark = pytest.mark.slow

LENGTH, ROOM, MEM_LEN = 8, 6, 9
SEED = np.array([1, 2], np.int32)


@pytest.fixture(scope="module")
def one_layer(tmp_path_factory, tiny_vocabulary):
    return write_one_layer_release(tmp_path_factory.mktemp("release"), tiny_vocabulary)


def classifier(release, summary_type="last", model_type=LongTextClassifier, **options):
    options = {"init_std": 0.3, "query_stream": False} | memory_options(LENGTH, MEM_LEN) | options
    return model_type(XLNetBackbone.from_checkpoint(release, **options), 3, "head", summary_type)


def text(length):
    return np.random.default_rng(length).integers(9, 500, length).tolist()


def batch_of(*rows):
    return Padding(TOKEN_AXES, LENGTH).collate(rows)


def one_by_one(model, ids):
    """Reads a text as a user of the backbone would: no padding, and no memory at first."""
    memory, logits, sizes = None, [], []
    for segment in cut_segments(ids, LENGTH):
        inputs = batch_of(segment)
        real = inputs["padding_mask"]
        positions = model.pooling.positions(real)
        outputs = model.backbone({**inputs, "memory": memory, "output_positions": positions})
        memory = outputs["memory"]
        logits.append(model.logit(model.pooling(outputs["hidden"], real))[0])
        sizes.append(max(real.size - 2, 1))
    return sum(own * size for own, size in zip(logits, sizes, strict=True)) / sum(sizes)


def gradients(model, logits_of):
    variables = [weight.value for weight in model.weights]
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(logits_of()))
    return tf.concat([tf.reshape(g, [-1]) for g in tape.gradient(loss, variables)], 0)


def traced(function, **options):
    specs = {name: tf.TensorSpec([None, None], value.dtype) for name, value in pack([]).items()}
    return tf.function(function, input_signature=[specs], autograph=False, **options)


@pytest.mark.parametrize(("summary_type", "skip_padding"), [("last", True), ("attn", False)])
def test_a_batch_equals_each_text_read_segment_by_segment(tiny_release, summary_type, skip_padding):
    model = classifier(tiny_release, summary_type, skip_padding=skip_padding)
    texts = [text(length) for length in (0, 3, ROOM, ROOM + 1, 4 * ROOM, 20)]
    logits = traced(model)(batch_of(*map(pack, texts)))
    np.testing.assert_allclose(logits, [one_by_one(model, ids) for ids in texts], atol=1e-5)


def test_a_pair_that_fits_one_row_gets_the_plain_classifiers_logits(tiny_release):
    batch = batch_of(pack(text(2), text(3)), pack(text(1), text(1)))
    plain = classifier(tiny_release, model_type=XLNetClassifier, mem_len=0)
    np.testing.assert_allclose(classifier(tiny_release)(batch), plain(batch), atol=1e-5)


def test_the_side_of_the_padding_changes_nothing(tiny_release):
    model, row = classifier(tiny_release), pack(text(9), text(5))
    left = {name: np.pad(value, (7, 0))[None] for name, value in row.items()}
    np.testing.assert_allclose(model(left), model(batch_of(row)), atol=1e-5)


@pytest.mark.parametrize("option", ["skip_padding", "remat", "xla"])
def test_gradients_equal_those_of_the_plain_loop(one_layer, option):
    options = {"dropout": 0.0, "dropatt": 0.0} | ({} if option == "xla" else {option: True})
    model, plain, ids = classifier(one_layer, **options), classifier(one_layer), text(15)
    step = traced(
        lambda batch: gradients(model, lambda: model(batch, seed=SEED)), jit_compile=option == "xla"
    )
    expected = gradients(plain, lambda: one_by_one(plain, ids))
    np.testing.assert_allclose(step(batch_of(pack(ids))), expected, atol=1e-4)


def test_each_segment_draws_its_own_dropout(tiny_release):
    model = classifier(tiny_release, dropout=0.5, dropatt=0.0)
    for weight in model.backbone.weights:  # Every segment is then the same but for its dropout.
        weight.assign(np.full(weight.shape, weight.name.endswith("beta"), np.float32))
    one, two = (model(batch_of(pack(text(n * ROOM))), seed=SEED) for n in (1, 2))
    assert np.abs(one - two).max() > 0.01


def test_it_reloads_from_a_keras_file(tiny_release, tmp_path):
    model, batch = classifier(tiny_release), batch_of(pack(text(14)), pack(text(4)))
    model.save(tmp_path / "long.keras")
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "long.keras")(batch), model(batch)
    )


def test_a_backbone_without_memory_is_refused(tiny_release):
    with pytest.raises(XLNetError, match="needs a mem_len"):
        classifier(tiny_release, mem_len=0)
