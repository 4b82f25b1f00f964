"""Downloads, kept in the host's cache so that neither program fetches a file twice."""

import hashlib
import os
import re
from pathlib import Path

from sketch_plugin.errors import UserError
from sketch_plugin.files import atomic_writer, remove_partials

_TIMEOUT_S = 60
_CHUNK_BYTES = 1 << 20


def fetch(url: str, sha256: str | None = None) -> Path:
    """The local copy of `url`, downloaded unless the cache has it."""
    root = os.environ.get("DNNLIB_CACHE_DIR") or Path.home() / ".cache" / "dnnlib"
    folder = Path(root) / "downloads"
    key = hashlib.md5(url.encode(), usedforsecurity=False).hexdigest()
    for cached in folder.glob(f"{key}_*"):
        return cached
    path = folder / f"{key}_{re.sub(r'[^0-9a-zA-Z._-]', '_', url)[-100:]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        remove_partials(folder)
        _download(url, path, sha256)
    except OSError as error:
        raise UserError(
            f"{folder}: cannot take the download ({error.strerror or error}); "
            "put that right, or set DNNLIB_CACHE_DIR to another folder"
        ) from error
    return path


def _download(url: str, path: Path, sha256: str | None) -> None:
    import requests

    from sketch_plugin.progress import progress_bar

    digest = hashlib.sha256()
    try:
        with (
            requests.get(url, stream=True, timeout=_TIMEOUT_S) as reply,
            atomic_writer(path) as out,
        ):
            reply.raise_for_status()
            # Caching a sign-in or quota page would make the failure permanent.
            if reply.headers.get("Content-Type", "").startswith("text/html"):
                raise UserError(f"{url}: the server sent a web page, not the file")
            total = reply.raw.length_remaining
            with progress_bar(
                desc="Downloading", total=total, unit="B", unit_scale=True, delay=1
            ) as bar:
                for chunk in reply.iter_content(_CHUNK_BYTES):
                    digest.update(chunk)
                    bar.update(out.write(chunk))
            if not out.tell():
                raise UserError(f"{url}: the server sent an empty file")
            if sha256 not in (None, digest.hexdigest()):
                raise UserError(f"{url}: the download does not have the expected SHA-256")
    except requests.RequestException as error:
        raise UserError(f"{url}: the download failed ({error}); try again") from error
