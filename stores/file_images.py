"""Captures a file, and puts one back whole or not at all."""

import hashlib
import os
import stat
from contextlib import suppress
from typing import BinaryIO

from stores import blobs
from stores.contract import MAX_IMAGE_BYTES, Image, Swap
from stores.file_tree import DirEntry, NoFolder, Parts, adopt, folder_at, look_up, opened, status_of
from stores.swaps import RefusedError

READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_PERMISSIONS = 0o777  # without set-user-id, since a file may come back under another owner


def text_of(entry: DirEntry) -> str | None:
    if not stat.S_ISREG(entry.status.st_mode) or entry.status.st_size > MAX_IMAGE_BYTES:
        return None
    image = image_of(entry, None)
    return image.text if image else None


def image_of(entry: DirEntry | None, subject: str | None) -> Image | None:
    if entry is None or entry.is_folder:
        return None
    name, mode = entry.parts[-1], entry.status.st_mode
    try:
        if stat.S_ISLNK(mode):
            link = {"link": os.readlink(name, dir_fd=entry.parent)}
            return blobs.outline_of(entry.path, subject, link)
        if not stat.S_ISREG(mode):
            return blobs.outline_of(entry.path, subject, {"type": stat.S_IFMT(mode)})
        with open(os.open(name, READ, dir_fd=entry.parent), "rb") as file:
            return _read(file, entry, subject)
    except FileNotFoundError:
        return None


def _read(file: BinaryIO, entry: DirEntry, subject: str | None) -> Image:
    attributes = {"mode": entry.status.st_mode & _PERMISSIONS}
    body = file.read(MAX_IMAGE_BYTES + 1)
    if len(body) <= MAX_IMAGE_BYTES:
        return blobs.image_of(entry.path, subject, attributes, body)
    digest = hashlib.sha256(body)
    while block := file.read(1 << 20):
        digest.update(block)
    return blobs.outline_of(entry.path, subject, {**attributes, "sha256": digest.hexdigest()})


def make(root: int, swap: Swap) -> None:
    parts = swap.id.split("/")
    try:
        with folder_at(root, parts[:-1]) as folder:
            if folder is not None:
                return _make_in(folder, parts, swap)
        if blobs.is_due(swap, None):
            with folder_at(root, parts[:-1], create=True) as folder:
                assert folder is not None
                _make_in(folder, parts, swap)
    except NoFolder as cause:
        raise RefusedError(str(cause)) from None
    except OSError as error:
        raise RefusedError(f"the system reported: {error.strerror}") from None


def _make_in(folder: int, parts: Parts, swap: Swap) -> None:
    # Beside the file, so that its owner's erasure, or the next attempt, takes what a crash left.
    draft = ".memwarden-" + hashlib.sha256(os.fsencode(parts[-1])).hexdigest()[:16]
    _discard(draft, folder)
    entry = look_up(folder, parts)
    if not blobs.is_due(swap, image_of(entry, None)):
        return
    if swap.wanted is None:
        os.unlink(parts[-1], dir_fd=folder)
    else:
        try:
            _write(draft, folder, swap.wanted, entry.status if entry else os.fstat(folder))
            if entry and entry.is_folder:
                os.rmdir(parts[-1], dir_fd=folder)
                entry = None
            # Writing took time. The name may also be taken by a file spelt in another case.
            if _state(entry and entry.status) != _state(status_of(parts[-1], folder)):
                raise RefusedError(blobs.CHANGED)
            os.rename(draft, parts[-1], src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            _discard(draft, folder)
    os.fsync(folder)


def _write(name: str, folder: int, image: Image, like: os.stat_result) -> None:
    attributes, body = blobs.unpack(image)
    with opened(name, _CREATE, folder) as descriptor:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(body)
        adopt(descriptor, like, attributes["mode"])
        os.fsync(descriptor)


def _state(status: os.stat_result | None) -> tuple[int, ...] | None:
    return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _discard(name: str, folder: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
