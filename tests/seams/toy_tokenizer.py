"""A tokenizer from outside the package: each word, with the space that follows it, is a token."""

import re

from scaling.data.tokenizers import Tokenizer


class Words(Tokenizer):
    def tokenize(self, text):
        return re.findall(r"\S+\s?|\s", text)
