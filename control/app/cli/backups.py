"""Commands: back up and restore the data and the key store."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.commands import Commands
from control.app.cli.session import (
    AsJson,
    Installation,
    Json,
    Yes,
    require_someone_to_ask,
)
from control.app.cli.status import Exit, UsageError
from control.base.errors import SetupError

if TYPE_CHECKING:
    from control.assurance.backups.data import Outlook
    from control.assurance.backups.gaps import Gap
    from control.assurance.backups.location import BackupLocation
    from control.assurance.backups.outcome import Replayed
    from control.core.migrations.versions import Chain
    from control.core.settings.config import Config

MAX_NAME = 128

backup = Commands(help="Back up and restore the data and the key store.")


@dataclass
class BackupFile:
    file: Annotated[str, Argument(metavar="FILE", help="A path, or s3://bucket/key.")]
    endpoint_url: Annotated[str | None, Option(help="For a service other than AWS's own S3.")] = (
        None
    )
    instance_metadata: Annotated[
        bool,
        Option("--instance-metadata", help="Let S3's credentials come from the machine's role."),
    ] = False

    def place(self) -> "BackupLocation":
        from control.assurance.backups.location import BackupLocation
        from stores.aws import AwsSettings

        endpoint_url = self.endpoint_url or None
        s3 = AwsSettings(endpoint_url=endpoint_url, instance_metadata=self.instance_metadata)
        return BackupLocation(self.file, s3)


@backup.command()
def create(target: BackupFile, installation: Installation, as_json: AsJson = False) -> None:
    """Back up the data, without keys. The server may be running."""
    answer = _back_up(installation.load(), target, "data")
    said = f"The data is backed up in {target.file}. It is useless without the keys."
    output.report(answer, said, as_json=as_json)


@backup.command()
def restore(
    *,
    yes: Yes = False,
    source: BackupFile,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show what would be discarded.")
    ] = False,
    keep_in: Annotated[
        str | None, Option(help="Where to back up the present data, if not in the data folder.")
    ] = None,
    installation: Installation,
    as_json: AsJson = False,
) -> None:
    """Replace the data by a backup, and replay what was decided since. Stop the server first."""
    from control.assurance.backups import data

    loaded = installation.load()
    if keep_in and (keep_in == source.file or Path(keep_in).expanduser().exists()):
        raise UsageError(f"{keep_in} exists. Name a new file.")
    if dry_run or not yes:
        outlook = data.preview(loaded, source.place())
        if dry_run:
            return output.report(_losses(outlook), _warning(outlook), as_json=as_json)
        _confirm(_warning(outlook), yes, as_json)
    place = replace(source, file=keep_in).place() if keep_in else None
    done = data.restore(loaded, source.place(), place)
    answer = {"file": source.file, "rows": done.rows, "kept_in": done.kept_in}
    said = f"The data is restored to {done.outlook.backed_up_at:%Y-%m-%dT%H:%M:%SZ}."
    said += f" Discarded: {_kinds(done.outlook.discarded)}.{_held(done.outlook)}"
    if done.kept_in:
        said += f" The data as it was is in {done.kept_in}; delete that once you are content."
    said += f" {_describe(done.replayed, done.gap)}"
    answer |= _losses(done.outlook) | _counts(done.replayed, done.gap)
    output.report(answer, said, as_json=as_json)
    raise typer.Exit(Exit.FOUND if done.replayed.lost_keys or done.gap else Exit.CLEAN)


@backup.command()
def create_keys(target: BackupFile, installation: Installation, as_json: AsJson = False) -> None:
    """Back up the key store and its journal. The keys stay wrapped."""
    answer = _back_up(installation.load(), target, "keys")
    said = f"The key store is backed up in {target.file}. It is useless without the KMS."
    output.report(answer, said, as_json=as_json)


@backup.command()
def restore_keys(
    *, yes: Yes = False, source: BackupFile, installation: Installation, as_json: AsJson = False
) -> None:
    """Add the keys that the key store lacks, except destroyed ones. Stop the server first."""
    from control.assurance.backups import keys

    _confirm("A key comes back if neither the journal nor the data knows it ended.", yes, as_json)
    done = keys.restore(installation.load(), source.place())
    answer = {"file": source.file, **asdict(done), "backed_up_at": done.backed_up_at.isoformat()}
    answer["gap"] = done.gap and done.gap.name
    said = f"{done.added} key(s) are restored, and {done.left_out} left out as destroyed since."
    if done.useless:
        said += f" The backup no longer opens for: {', '.join(done.useless)}."
    output.report(answer, f"{said} {done.gap}" if done.gap else said, as_json=as_json)
    raise typer.Exit(Exit.FOUND if done.useless or done.gap else Exit.CLEAN)


@backup.command()
def replay(
    installation: Installation,
    drop_unreadable: Annotated[
        bool, Option("--drop-unreadable", help="Delete, for good, the rows whose key is lost.")
    ] = False,
    keep_in: Annotated[
        Path | None, Option(help="Back up the data first, as a legal hold requires.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Bring the data and the key store in step, as every start does."""
    from control.assurance.backups import data
    from control.assurance.backups.outcome import Drop

    loaded, drop = installation.load(), Drop.UNHELD if drop_unreadable else Drop.NONE
    if keep_in:
        if not drop_unreadable:
            raise UsageError("--keep-in goes with --drop-unreadable.")
        if keep_in.expanduser().exists():  # it may hold the only copy of rows dropped earlier
            raise UsageError(f"{keep_in} exists. Name a new file.")
        data.create(loaded, BackupFile(str(keep_in)).place())
        drop = Drop.ALL
    done, gap = data.catch_up(loaded, drop)
    output.report(_counts(done, gap), _describe(done, gap), as_json=as_json)
    raise typer.Exit(Exit.FOUND if gap else Exit.CLEAN)


@backup.command()
def accept_gap(
    name: Annotated[str, Argument(metavar="GAP", help="As the refusal to start names it.")],
    by: Annotated[str, Option(help="Who accepts it, for the audit log.")],
    installation: Installation,
    as_json: AsJson = False,
) -> None:
    """Serve again, although the journal lacks decisions. Repeat those that you know of."""
    from control.assurance.backups import data

    if not (by := by.strip()) or len(by) > MAX_NAME or not by.isprintable():
        raise UsageError(f"--by needs a name, of at most {MAX_NAME} characters.")
    gap = data.accept_gap(installation.load(), name, by)
    output.report(asdict(gap), f"The gap {name} is accepted.", as_json=as_json)


def _back_up(config: "Config", target: BackupFile, chain: "Chain") -> Json:
    from control.assurance.backups import data
    from control.assurance.backups.outcome import Drop

    made = data.create(config, target.place(), chain)
    # Like any start, this records the config's stores. If it fails, the backup is still good.
    with suppress(SetupError):
        data.catch_up(config, Drop.NONE)
    return {"file": target.file, **made.model_dump(mode="json")}


def _confirm(warning: str, yes: bool, as_json: bool) -> None:
    if yes:
        return
    require_someone_to_ask(f"{warning} Confirm with --yes.", as_json=as_json)
    typer.confirm(f"{warning} Go on?", abort=True, err=True)


def _losses(outlook: "Outlook") -> Json:
    return {
        "backed_up_at": outlook.backed_up_at.isoformat(),
        "discarded": dict(outlook.discarded),
        "carried_over": dict(outlook.held),
    }


def _warning(outlook: "Outlook") -> str:
    return f"The restore would discard: {_kinds(outlook.discarded)}.{_held(outlook)}"


def _held(outlook: "Outlook") -> str:
    return f" Kept for a legal hold: {_kinds(outlook.held)}." if outlook.held else ""


def _kinds(counts: Mapping[str, int]) -> str:
    named = (f"{kind.replace('_', ' ')} ({count:,})" for kind, count in sorted(counts.items()))
    return ", ".join(named) or "nothing"


def _counts(replayed: "Replayed", gap: "Gap | None") -> Json:
    return {
        "replayed": dict(replayed.entries),
        "lost_keys": replayed.lost_keys,
        "held": replayed.held,
        "gap": gap and gap.name,
    }


def _describe(replayed: "Replayed", gap: "Gap | None") -> str:
    said = f"{replayed.entries.total()} later decision(s) are applied again."
    if replayed.lost_keys:
        said += f" The key store lacks {replayed.lost_keys} key(s), whose rows are dropped."
    if replayed.held:
        said += f" Keep the backup: a legal hold of {', '.join(replayed.held)} may cover them."
    return f"{said} {gap}" if gap else said
