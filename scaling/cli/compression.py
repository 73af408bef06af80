"""compress and decompress."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from scaling.cli.terminal import JsonOption, print_json
from scaling.errors import InputError

if TYPE_CHECKING:
    from scaling.measures.compression import Codec

FileArgument = Annotated[str, typer.Argument(help="The file to read.")]
OutOption = Annotated[str, typer.Option("--out", "-o", help="The file to write.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace it, if it exists.")]
_PREDICTORS = "ctw, binary-ctw, markov, lz78 or solomonoff, with any :DEPTH; or a checkpoint, as DIR:RUN_ID."


def compress(
    file: FileArgument,
    out: OutOption,
    predictor: Annotated[str, typer.Option("--with", help=_PREDICTORS)] = "ctw",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compress a file by arithmetic coding, with any predictor."""
    from scaling.measures import compression

    data, codec = _read(file, out, force, compression.MAX_BYTES), _codec(predictor)
    _write(out, packed := compression.compress(data, codec))
    _show(codec.name, data, packed, as_json)


def decompress(
    file: FileArgument,
    out: OutOption,
    predictor: Annotated[
        str | None, typer.Option("--with", help="The study's folder, if a checkpoint compressed it.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Restore a file exactly, or write nothing and say why not."""
    from scaling.measures import compression

    packed = _read(file, out, force, 4 * compression.MAX_BYTES)
    name, codec = compression.predictor_of(packed), None
    if predictor and predictor.lower() != name.partition(":")[0]:
        codec = _codec(
            predictor, name.split(":")[1] if name.startswith(f"{compression.CHECKPOINT}:") else None
        )
    _write(out, data := compression.decompress(packed, codec))
    _show(name, data, packed, as_json)


def _codec(predictor: str, run_id: str | None = None) -> "Codec":
    from scaling.measures.compression import Codec, is_built_in

    if not is_built_in(predictor):
        from scaling.study.trained import Checkpoint

        if checkpoint := Checkpoint.named(predictor, run_id):
            return Codec.of_checkpoint(checkpoint.run_id, checkpoint.digest[:8], *checkpoint.load())
    return Codec.named(predictor)


def _read(file: str, out: str, force: bool, most: int) -> bytes:
    """The place to write to is checked first, since the work may be long."""
    from scaling.storage import user_path

    source, target = user_path(file), user_path(out)
    try:
        if target.exists() and (not force or not target.is_file() or target.samefile(source)):
            raise InputError(f"{out} exists already. Choose another{', or give --force' * (not force)}.")
        if not os.access(target.absolute().parent, os.W_OK):
            raise InputError(f"Cannot write to {target.absolute().parent}. Choose another --out.")
        if source.exists() and not source.is_file():
            raise InputError(f"{file} is not a file. Pack a folder with tar first.")
        if source.stat().st_size > most:
            raise InputError(f"{file} is over {most >> 30} GiB, the most that is taken. Split it.")
        return source.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error


def _write(out: str, content: bytes) -> None:
    from scaling.storage import Folder, user_path

    Folder(user_path(out).absolute().parent).write(user_path(out).name, content)


def _show(name: str, data: bytes, packed: bytes, as_json: bool) -> None:
    rate = 8 * len(packed) / len(data) if data else None
    if as_json:
        print_json({"predictor": name, "bytes": len(data), "compressed": len(packed), "bits_per_byte": rate})
    else:
        print(
            f"{len(data):,} bytes, {len(packed):,} compressed with "
            f"{name}{f': {rate:.3f} bits a byte' if rate else ''}"
        )
