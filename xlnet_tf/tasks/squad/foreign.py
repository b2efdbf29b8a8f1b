"""The span head as transformers and the 2019 code store it."""

from collections.abc import Iterator

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.heads import Head, Link, Shapes, dense, layer_norm
from xlnet_tf.options import Values


class SquadHead(Head):
    architecture = "XLNetForQuestionAnswering"
    their_mark, our_mark = "start_logits.dense.bias", "start_logits/dense/bias"
    pipeline = ""

    def snippet(self, settings: Values) -> str:
        return self.direct_snippet(
            'row = tokenizer(passage, question, return_tensors="pt")\n'
            "hidden = (row.token_type_ids == 1) | (row.input_ids == tokenizer.sep_token_id)\n"
            "found = model(**row, p_mask=hidden.float())\n"
            "start, end = found.start_top_index[0, 0], found.end_top_index[0, 0]\n"
            "print(tokenizer.decode(row.input_ids[0, start : end + 1]))"
        )

    def links(self, config: ModelConfig, settings: Values) -> Iterator[Link]:
        width = config.d_model
        yield from dense("start_logits/dense", "start_logits.dense", width, 1)
        yield from layer_norm("end_logits/LayerNorm", "end_logits.LayerNorm", width)
        for part in ("end_logits", "answer_class"):
            yield from dense(f"{part}/dense_0", f"{part}.dense_0", 2 * width, width)
            yield from dense(f"{part}/dense_1", f"{part}.dense_1", width, 1, part == "end_logits")

    def to_theirs(self, settings: Values) -> dict[str, object]:
        return {key: settings[key] for key in ("start_n_top", "end_n_top") if key in settings}

    def to_ours(self, theirs: Values, shapes: Shapes, known: Values) -> dict[str, object]:
        return self.to_theirs(theirs)
