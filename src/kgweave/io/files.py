"""From a path to bytes, and from bytes to text."""

import bz2
import gzip
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO, TextIOWrapper
from pathlib import Path
from typing import IO, Any

from kgweave.errors import InputError, warn
from kgweave.io.limits import MAX_LINE_CHARACTERS, MIB, check_line, check_unpacked

PACKED_ENDINGS = (".gz", ".bz2", ".xz", ".zip")
ZIP_MARK = b"PK\x03\x04"
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
_BLOCK = MIB
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]


def name_parts(path: Path) -> tuple[str, str]:
    """The stem and the lower-case ending, packing aside: `Train.TSV.gz` gives `Train`, `.tsv`."""
    if path.suffix.lower() in PACKED_ENDINGS:
        path = Path(path.stem)
    return path.stem, path.suffix.lower()


def load(path: Path) -> bytes:
    """The file's content, unpacked."""
    name = str(path)
    with _reported(path):
        size = path.stat().st_size
        check_unpacked(name, size, size)
        content = path.read_bytes()
        packed, result = BytesIO(content), BytesIO()
        if content.startswith(ZIP_MARK):
            parts = zipfile.ZipFile(packed).infolist()
            check_unpacked(name, len(content), sum(part.file_size for part in parts))
        with _unpacked(name, content, packed) as stream:
            if stream is packed:
                return content
            while block := stream.read(4 * MIB):
                result.write(block)
                check_unpacked(name, packed.tell(), result.tell())
        return result.getvalue()


@contextmanager
def streamed(path: Path) -> Iterator[BufferedReader]:
    """The file's content, unpacked as it is read. `peek` gives its first block."""
    with _reported(path), path.open("rb") as packed:
        stream: Any = _unpacked(str(path), packed.peek(), packed)
        with BufferedReader(stream, _BLOCK) as buffered:
            yield buffered


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        raise InputError(f"{path} cannot be unpacked; is it cut off? ({error})") from error


def _unpacked(name: str, start: bytes, packed: IO[bytes]) -> IO[bytes]:
    """Packing is known by its mark, whatever the file's name."""
    if not start.startswith(ZIP_MARK):
        unpack = next((f for mark, f in _UNPACKERS.items() if start.startswith(mark)), None)
        return unpack(packed) if unpack else packed
    archive = zipfile.ZipFile(packed)
    parts = [part for part in archive.namelist() if not part.startswith("__MACOSX")]
    if _WORKBOOK_PARTS.intersection(parts):
        packed.seek(0)
        return packed
    files = [part for part in parts if not part.endswith("/")]
    if len(files) != 1:
        raise InputError(f"{name} holds {len(files)} files. Unpack it and give the folder.")
    return archive.open(files[0])


def decode(name: str, content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the encoding that was taken."""
    taken = encoding or _likeliest_encoding(content)
    try:
        text = content.decode(taken).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown. Try utf-8, gbk or cp1252.") from None
    except UnicodeError as error:
        raise _not_text(name, taken, error) from error
    if "\0" in text:
        raise _not_text(name, taken, "it holds zero bytes")
    if not encoding and not taken.startswith("utf"):
        warn(f"{name} was read as {taken}. If names look wrong, give --encoding.")
    return text, taken


def decode_blocks(
    name: str, stream: BufferedReader, encoding: str | None
) -> tuple[str, Iterator[str]]:
    """The encoding that the stream's first block suggests, and the text in blocks of lines."""
    sample = stream.peek()
    if len(sample) == _BLOCK:
        # Before a blank at a multiple of four bytes, no encoding is in the middle of a character.
        blanks = (at for at in range(_BLOCK - 4, -1, -4) if sample[at] <= ord(" "))
        sample = sample[: next(blanks, 0)]
    taken = decode(name, sample, encoding)[1]

    def blocks() -> Iterator[str]:
        try:
            with TextIOWrapper(stream, taken, newline="\n") as text:
                while block := text.read(_BLOCK):
                    rest = text.readline(MAX_LINE_CHARACTERS + 1)
                    check_line(name, len(rest))
                    # Files that were joined end to end have further byte order marks.
                    yield unix_lines(block + rest).replace("\ufeff", "")
        except UnicodeError as error:
            raise _not_text(name, taken, error) from error

    return taken, blocks()


def _not_text(name: str, encoding: str, fault: object) -> InputError:
    advice = "Name its encoding with --encoding, or save it as UTF-8."
    return InputError(f"{name} is not {encoding} text: {fault}. {advice}")


def unix_lines(text: str) -> str:
    # Python's csv module leaves two carriage returns in a Windows file opened without newline="".
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _likeliest_encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    # Ids look like noise to the detector, so no candidate is dropped for that, and UTF-8, which
    # is hardly ever valid by chance, goes first.
    found = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    names = [name for match in found for name in match.could_be_from_charset]
    return "utf-8" if "utf_8" in names or not names else names[0].replace("_", "-")
