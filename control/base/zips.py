"""Opens a ZIP file that anyone may have made."""

from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile


def opened(file: IO[bytes]) -> ZipFile:
    """Python unpacks bzip2 and LZMA past a member's declared size, so no limit would hold."""
    archive = ZipFile(file)
    if any(each.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for each in archive.filelist):
        raise BadZipFile
    return archive


def read(archive: ZipFile, name: str) -> bytes:
    """`ZipFile.read` inflates up to a gigabyte before it looks at the declared size."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)
