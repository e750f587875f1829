"""An encoder's files, in a folder or on the Hugging Face hub."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tagstream.posts.errors import InputError

TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
"""The first of these that the encoder has is used."""

log = logging.getLogger(__name__)


class EncoderFiles(NamedTuple):
    tokenizer: Path
    graph: Path
    pooling: Path | None


def find_files(name: str) -> EncoderFiles:
    """A hub's model is downloaded once. After that no network is used, and it never changes."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = _files_in(folder)
    elif name.startswith(("/", ".", "~")):
        raise InputError(f"the encoder's folder {name} does not exist")
    else:
        files = _from_hub(name)
    if not files:
        raise InputError(
            f"found no {TOKENIZER} with an onnx/model.onnx or a model.onnx for the encoder {name}; "
            "name an ONNX export, such as Xenova/all-MiniLM-L6-v2"
        )
    return files


def _files_in(folder: Path) -> EncoderFiles | None:
    graphs = [folder / graph for graph in GRAPHS if (folder / graph).is_file()]
    tokenizer, pooling = folder / TOKENIZER, folder / POOLING
    if graphs and tokenizer.is_file():
        return EncoderFiles(tokenizer, graphs[0], pooling if pooling.is_file() else None)
    return None


def _from_hub(name: str) -> EncoderFiles | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, HTTPError  # type: ignore[attr-defined]

    with suppress(OSError, ValueError):
        folder = Path(hf_hub_download(name, TOKENIZER, local_files_only=True)).parent
        if files := _files_in(folder):
            return files
    log.info(f"Downloading the encoder {name}. Later runs reuse it.")
    try:
        folder = Path(hf_hub_download(name, TOKENIZER)).parent
        with suppress(EntryNotFoundError):
            hf_hub_download(name, POOLING)
        for graph in GRAPHS:
            with suppress(EntryNotFoundError):
                hf_hub_download(name, graph)
                break
    except (OSError, ValueError, HTTPError, EntryNotFoundError) as error:
        raise InputError(
            f"the encoder {name} is no folder, and cannot be downloaded ({type(error).__name__}). "
            f"Check its name and the network, or run `hf download {name} --local-dir FOLDER` "
            "on a machine that is online, and use encoder=FOLDER"
        ) from None
    return _files_in(folder)
