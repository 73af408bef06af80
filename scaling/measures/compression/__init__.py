"""Prediction as compression: compressed files, complexity, and trees by compression distance."""

from scaling.measures.compression.codec import Codec, compress, decompress

__all__ = ["Codec", "compress", "decompress"]
