"""The special symbols that open every XLNet vocabulary."""

SPECIAL_SYMBOLS = ("<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>")
UNK_ID, BOS_ID, EOS_ID, CLS_ID, SEP_ID, PAD_ID, MASK_ID, EOD_ID, EOP_ID = range(9)

WORD_MARKER = "▁"
"""What SentencePiece puts in place of the space before a word."""
