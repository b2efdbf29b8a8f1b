"""The paper's equations, in `keras.ops` only. Begin with `transformer.py`, then `attention.py`.

"The paper" is XLNet, arXiv 1906.08237v2. Most of its equations have no number, and are cited by
their section. So are those of Transformer-XL, arXiv 1901.02860.

Shape letters:
    B batch             K keys, M + T       L n_layer       H d_head
    T tokens            Q queries           D d_model       F d_inner
    M memory            P targets           N n_head        V n_token
    R distances, K + T  C classes           S vectors in a list (see `grid.py`)
    W windows           O options           A starts of answers, and E ends for each
"""
