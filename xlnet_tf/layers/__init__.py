"""The paper's equations, in `keras.ops` only.

Shape letters: B batch, T tokens, M memory, K = M + T keys, Q queries, P predictions, R distances,
L layers, D d_model, N n_head, H d_head, F d_inner, V n_token, C classes.
"""
