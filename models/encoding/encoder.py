"""From texts to vectors, through ONNX Runtime."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from tagstream.models.encoding.files import find_files
from tagstream.models.encoding.vector_cache import VectorCache
from tagstream.models.parts.words import MAX_TEXT_BYTES
from tagstream.posts.errors import InputError
from tagstream.posts.post import clean_text

MOST_TOKENS = 128


def text_of(x: Mapping[str, Any]) -> str:
    """What is encoded of a post: the start of its title and of its body."""
    parts = clean_text(x.get("text")), clean_text(x.get("body"), "body")
    return "\n".join(part[:MAX_TEXT_BYTES] for part in parts).strip()


@cache
def load_encoder(name: str) -> "Encoder":
    """The encoder of a hub's name or a folder. All models and threads share it."""
    for library in ("onnxruntime", "tokenizers", "huggingface_hub"):
        if not find_spec(library):
            raise InputError(f"an encoder needs {library}: pip install 'tagstream[encoder]'")
    return Encoder(name)


class Encoder:
    """A vector is a direction, as a signed byte for each dimension. That of no text is empty.

    Each text is encoded alone, on one thread. In a batch, a quantised model's vector for one text
    would depend on the others, and so on later posts and on where batches are cut.
    """

    def __init__(self, name: str) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer, Truncation

        files, digest = find_files(name), hashlib.sha256()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            for file in filter(None, files):
                with file.open("rb") as opened:
                    digest.update(hashlib.file_digest(opened, "sha256").digest())
            pooling = json.loads(files.pooling.read_bytes()) if files.pooling else {}
            self._pools_first_token = bool(pooling.get("pooling_mode_cls_token"))
            self._tokenizer = Tokenizer.from_file(files.tokenizer).compile()
            self._truncation = Truncation(MOST_TOKENS)
            self._session = onnxruntime.InferenceSession(
                files.graph, options, ["CPUExecutionProvider"]
            )
            self._inputs = [given.name for given in self._session.get_inputs()]
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self.dimensions = len(self.encode("a trial"))
        except Exception as error:  # ONNX Runtime's errors have no narrower class in common
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise InputError(f"{name} does not work as a sentence encoder: {cause}") from None

        self.fingerprint = int.from_bytes(digest.digest()[:7]) + 1
        """Of its files, wherever they are."""
        self._cache = VectorCache(f"{digest.hexdigest()} {onnxruntime.__version__} {MOST_TOKENS}")
        self._recent = lru_cache(64)(self.encode)  # a post is asked about, and then learned

    def vectors(self, texts: Sequence[str], uses_cache: bool = True) -> list[bytes]:
        """One for each text. The cache on disk changes only how long that takes."""
        found = {"": b""}
        if uses_cache:
            found |= self._cache.read(set(texts) - found.keys())
        made = {text: self._recent(text) for text in dict.fromkeys(texts) if text not in found}
        if uses_cache and made:
            self._cache.write(made)
        found |= made
        return [found[text] for text in texts]

    def encode(self, text: str) -> bytes:
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], np.int64)
        feeds = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        [[vector]] = self._session.run([self._output], {key: feeds[key] for key in self._inputs})
        if vector.ndim == 2:  # a row for each token
            vector = vector[0] if self._pools_first_token else vector.sum(axis=0)
        scaled = vector * (127 / (np.abs(vector).max() or 1))
        return bytes(np.rint(scaled).astype(np.int8))
