"""Strategies that spoil a good file, for the readers' property tests."""

from hypothesis import strategies as st

ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("aA/1", max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("a", max_size=1), inner),
    max_leaves=4,
)

_INSERTED = st.binary(max_size=4) | st.text('"\n\r\t ,;|.#-01OB{}[]', max_size=4).map(str.encode)


@st.composite
def damaged(draw, content):
    """Returns the bytes of `content`, with up to three short stretches replaced."""
    content = content if isinstance(content, bytes) else content.encode()
    for _ in range(draw(st.integers(1, 3))):
        start, inserted = draw(st.integers(0, len(content))), draw(_INSERTED)
        removed = draw(st.just(len(inserted)) | st.integers(0, 10))
        content = content[:start] + inserted + content[start + removed :]
    return content
