"""Which files of a subject, or of the group, are ours. No other file is ever removed or replaced.

The ledger lists each file with its checksum, in parts that are replaced as a whole: an analysis,
what the group level added to it, a page. A file is listed before it is put in place and until it
is gone, so a kill leaves nothing unlisted. A file that no longer matches is moved to
`logs/set_aside`, as is a stranger's file that has the name of a new one of ours.
"""

import json
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cord_fmri.errors import InputError, counted
from cord_fmri.files.atomic import write_bytes, write_text
from cord_fmri.files.json_files import read_json
from cord_fmri.files.stamps import checksum, content_checksum
from cord_fmri.results.format1 import listed_files
from cord_fmri.results.ledger_parts import Listing
from cord_fmri.results.schema import GROUP_RECORD, RECORD

LEDGER = ".files.json"
SET_ASIDE = "logs/set_aside"
STAGED = ".staged"  # ends a file's name until it is published, so that no search finds it

_log = logging.getLogger(__name__)


class Ledger:
    """The ledger of `folder`, which is `sub-X` or `group`. Change it only under that one's lock."""

    def __init__(self, out_dir: Path, folder: str) -> None:
        self.out_dir, self.folder = out_dir, folder
        try:
            content = read_json(out_dir / folder / LEDGER)
            parts, self.keys = content["Parts"], dict(content["Keys"])
        except (InputError, KeyError):
            parts, self.keys = listed_files(out_dir, folder), {}
        self.parts: dict[str, Listing] = {
            part: {name: known for name, known in files.items() if self._may_list(name)}
            for part, files in parts.items()
        }

    def is_current(self, part: str, key: str) -> bool:
        """Whether `key` made the part, and its files are as written."""
        return self.keys.get(part) == key and not self.changed(self.parts.get(part, ()))

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of our files that are known to be missing or no longer as written."""
        listed = self._listed()
        return [
            name for name in names if name in listed and self._state(name, listed[name]) is False
        ]

    def publish(self, part: str, staging: Path, key: str = "") -> None:
        """Replace the part by the staged files. A record goes first and comes back last."""
        staged = staged_files(staging)
        new: Listing = {name: [checksum(path)] for name, path in staged.items()}
        # Folders need space too, so a full disk must show before anything is removed.
        for folder in {(self.out_dir / name).parent for name in staged}:
            folder.mkdir(parents=True, exist_ok=True)
        old = self.parts.get(part, {})
        self.keys.pop(part, None)
        self.remove(old)
        self.remove({name: known for name, known in new.items() if name not in old}, ours=False)
        self.parts[part] = new
        self.save()
        for name in sorted(staged, key=_publishing_order):
            staged[name].replace(self.out_dir / name)
        self.keys[part] = key
        self.save()
        self._remove_empty_folders(old)

    def withdraw(self, *parts: str) -> None:
        for part in (name for name in parts if name in self.parts):
            self._remove_part(part, keep_listed=False)

    def empty(self, part: str) -> None:
        """Remove the part's files, but keep it listed."""
        self._remove_part(part, keep_listed=True)

    def rewrite(self, name: str, content: bytes) -> bool:
        """Give one of our files new content, unless the user has changed it."""
        return bool(self.rewrite_all({name: content}))

    def rewrite_all(self, contents: Mapping[str, bytes]) -> list[str]:
        """As `rewrite`, saving the ledger once for all. Returns the files that are still ours."""
        part_of = {name: files for files in self.parts.values() for name in files.keys() & contents}
        states = {name: self._state(name, part_of[name][name]) for name in sorted(part_of)}
        ours, changing = [name for name in states if states[name] is not False], []
        for name in ours:
            old, new = (self.out_dir / name).read_bytes(), contents[name]
            if states[name] and old == new:
                continue
            if states[name] is None:
                write_bytes(self._place_aside(name), old)
            part_of[name][name] = [content_checksum(old), content_checksum(new)]
            changing.append(name)
        if changing:
            self.save()
            for name in changing:
                write_bytes(self.out_dir / name, contents[name])
                del part_of[name][name][0]
            self.save()
        return ours

    def rename(self, part: str, name: str, new_name: str) -> None:
        files = self.parts.setdefault(part, {})
        files[new_name] = files.get(name, [])
        self.save()
        (self.out_dir / name).replace(self.out_dir / new_name)
        files.pop(name, None)
        self.save()

    def remove(self, files: Mapping[str, list[str | int]], ours: bool = True) -> None:
        """Delete the files that match their checksums and set the others aside. Needs no lock."""
        unchecked = 0
        for name in sorted(files, key=_publishing_order, reverse=True):
            with suppress(FileNotFoundError):
                path = self.out_dir / name
                if not os.path.lexists(path):
                    continue
                if state := self._state(name, files[name]):
                    path.unlink()
                    continue
                moved = path.replace(self._place_aside(name)).relative_to(self.out_dir)
                if state is None:
                    unchecked += 1
                else:
                    why = (
                        "was changed after we wrote it" if ours else "was not written by cord_fmri"
                    )
                    _log.warning(f"{name} {why}, so it was moved to {moved}.")
        if unchecked:
            _log.warning(
                f"Moved to {SET_ASIDE}: {counted(unchecked, 'earlier file')} of {self.folder}, "
                "with no checksum to show that you had changed nothing."
            )

    def save(self) -> None:
        path = self.out_dir / self.folder / LEDGER
        if not self.parts:
            path.unlink(missing_ok=True)
            return
        # It is saved often, and indenting would take ten times as long.
        write_text(path, json.dumps({"Keys": self.keys, "Parts": self.parts}, sort_keys=True))

    def _remove_part(self, part: str, keep_listed: bool) -> None:
        self.remove(self.parts.get(part, {}))
        old = self.parts.pop(part, {})
        if keep_listed:
            self.parts[part] = {}
        self.keys.pop(part, None)
        self.save()
        self._remove_empty_folders(old)

    def _listed(self) -> Listing:
        return {name: known for files in self.parts.values() for name, known in files.items()}

    def _state(self, name: str, known: list[str | int]) -> bool | None:
        """Whether the file is as we wrote it; None if nothing shows either way."""
        path = self.out_dir / name
        if not path.is_file():
            return False
        if any(isinstance(value, str) for value in known):
            return checksum(path) in known
        return False if known and path.stat().st_size not in known else None

    def _place_aside(self, name: str) -> Path:
        """A name that is free, and that no search for the original's ending finds."""
        original = self.out_dir / SET_ASIDE / name
        original.parent.mkdir(parents=True, exist_ok=True)
        base, dot, extension = original.name.partition(".")
        number = 1
        while os.path.lexists(place := original.with_name(f"{base}.{number}{dot}{extension}")):
            number += 1
        return place

    def _may_list(self, name: str) -> bool:
        """A ledger can arrive in a copied folder, so it has no say outside its own."""
        top, *levels = name.split("/")
        return name == f"{self.folder}.html" or (top == self.folder and ".." not in levels)

    def _remove_empty_folders(self, names: Iterable[str]) -> None:
        folders = {folder for name in names for folder in Path(name).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                (self.out_dir / folder).rmdir()


def subject_ledger(out_dir: Path, subject: str) -> Ledger:
    return Ledger(out_dir, f"sub-{subject}")


def staged_path(staging: Path, name: Path | str) -> Path:
    """Where to write the file that will be `name` in the output folder."""
    path = staging / f"{name}{STAGED}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def staged_files(staging: Path) -> dict[str, Path]:
    paths = sorted(staging.rglob(f"*{STAGED}"))
    return {path.relative_to(staging).as_posix().removesuffix(STAGED): path for path in paths}


def _publishing_order(name: str) -> tuple[bool, bool, bool]:
    """A file comes after all that it vouches for or shows."""
    return (
        name.endswith((RECORD, GROUP_RECORD, ".html")),
        "_reproducibility" in name,
        "json" in name,
    )
