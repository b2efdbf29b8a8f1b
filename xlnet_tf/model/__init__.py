"""XLNet as Keras models. Begin with `transformer.py`, which has the paper's equations.

"The paper" is XLNet, arXiv 1906.08237v2. Most of its equations have no number, and are cited by
their section. So are those of Transformer-XL, arXiv 1901.02860.

A block is one of the L layers of attention and feed-forward. A kernel is a weight matrix.

Shape letters:
    B batch             K keys, M + T       L n_layer       H d_head
    T tokens            Q queries           D d_model       F d_inner
    M memory            P targets           N n_head        V n_token
    R distances, K + T  C classes           S vectors in a list (see `fast/grid.py`)
    W windows           O options           A starts of answers, and E ends for each
"""
