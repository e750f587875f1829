from tagstream.posts.decoder import TOMBSTONE, Decoded, Decoder, Reject

__all__ = ["TOMBSTONE", "Decoded", "Decoder", "Reject"]
