"""compress and decompress."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Annotated

import typer

from scaling.cli.output_files import drafted
from scaling.cli.terminal import JsonOption, print_json
from scaling.errors import InputError
from scaling.storage.paths import user_path

if TYPE_CHECKING:
    from scaling.measures.compression.codec import Codec

FileArgument = Annotated[str, typer.Argument(help="The file to read.")]
OutFileOption = Annotated[str, typer.Option("--out", "-o", help="The file to write.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace it, if it exists.")]
_PREDICTORS = "ctw, binary-ctw, markov, lz78 or solomonoff, with any :DEPTH; or a checkpoint, as DIR:RUN_ID."


def compress(
    file: FileArgument,
    out: OutFileOption,
    predictor: Annotated[str, typer.Option("--with", help=_PREDICTORS)] = "ctw",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compress a file by arithmetic coding, with any predictor."""
    from scaling.measures.compression import codec as compression

    data, codec = _read(file, compression.MAX_BYTES), _codec(predictor)
    with _writing(out, file, force) as stream:
        stream.write(packed := compression.compress(data, codec))
    _show(codec.name, data, packed, as_json)


def decompress(
    file: FileArgument,
    out: OutFileOption,
    predictor: Annotated[
        str | None, typer.Option("--with", help="The study's folder, if a checkpoint compressed it.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Restore a file exactly, or write nothing and say why not."""
    from scaling.measures.compression import codec as compression

    packed = _read(file, 4 * compression.MAX_BYTES)
    name, codec = compression.predictor_of(packed), None
    if predictor and predictor.lower() != name.partition(":")[0]:
        run_id = name.split(":")[1] if name.startswith(f"{compression.CHECKPOINT}:") else None
        codec = _codec(predictor, run_id)
    with _writing(out, file, force) as stream:
        stream.write(data := compression.decompress(packed, codec))
    _show(name, data, packed, as_json)


def _codec(predictor: str, run_id: str | None = None) -> "Codec":
    from scaling.measures.compression.codec import Codec, is_built_in

    if not is_built_in(predictor):
        from scaling.study.checkpoint import Checkpoint

        if checkpoint := Checkpoint.named(predictor, run_id):
            return Codec.of_checkpoint(checkpoint.run_id, checkpoint.digest[:8], *checkpoint.load())
    return Codec.named(predictor)


def _read(file: str, most: int) -> bytes:
    source = user_path(file)
    try:
        if source.exists() and not source.is_file():
            raise InputError(f"{file} is not a file. Pack a folder with tar first.")
        if source.stat().st_size > most:
            raise InputError(f"{file} is over {most >> 30} GiB, the most that is taken. Split it.")
        return source.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error


@contextmanager
def _writing(out: str, file: str, force: bool) -> Iterator[IO[bytes]]:
    """`out` gets all that is written or nothing, and the permissions of `file`.

    Trouble shows before the work.
    """
    try:
        target = user_path(out).resolve()
        unfit = target.exists() and (not target.is_file() or target.samefile(user_path(file)))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
    if unfit or out.endswith(os.sep):
        raise InputError(f"{out} is not a file that can be written. Name a new one.")
    if os.path.lexists(user_path(out)) and not force:
        raise InputError(f"{out} exists already. Choose another, or give --force.")
    with drafted(target) as draft:
        with draft.open("wb") as stream:
            yield stream
        shutil.copymode(user_path(file), draft)


def _show(name: str, data: bytes, packed: bytes, as_json: bool) -> None:
    rate = 8 * len(packed) / len(data) if data else None
    if as_json:
        print_json({"predictor": name, "bytes": len(data), "compressed": len(packed), "bits_per_byte": rate})
    else:
        each = f": {rate:.3f} bits a byte" if rate else ""
        print(f"{len(data):,} bytes, {len(packed):,} compressed with {name}{each}")
