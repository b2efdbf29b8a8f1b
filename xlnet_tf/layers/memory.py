"""What one segment of a text leaves for the next."""

from keras import ops

from xlnet_tf.layers.base import Tensor


def remember(old: Tensor | None, new: Tensor, mem_len: int, reuse_len: int) -> Tensor:
    """Returns the last `mem_len` positions of `old` [B, M, ...] followed by `new` [B, T, ...].

    If `reuse_len` is set, only that many of `new`'s first positions count.
    """
    if reuse_len:
        new = new[:, :reuse_len]
    joined = new if old is None else ops.concatenate([old, new], 1)
    return ops.stop_gradient(joined[:, -mem_len:])
