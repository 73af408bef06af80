"""A study as a Ray job: what is taken along, and the job's life afterwards."""

import logging
import secrets
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from scaling.data import Corpus
from scaling.errors import InputError
from scaling.storage.folder import Folder
from scaling.study.file import Study
from scaling.study.plan import Plan
from scaling.study.store import Store

logger = logging.getLogger(__name__)

MARK = "civ-scaling"  # the key, in a job's metadata, of its study's folder
_PACKAGE = Path(__file__).parents[1]
_MOST_CARRIED = 90e6  # bytes of corpora; Ray's dashboard takes 100 MiB with a job, code and plan included


@dataclass(frozen=True)
class JobPayload:
    """It holds the plan, so the cluster needs neither the user's files nor the internet."""

    study: Study
    plan: Plan
    out: str
    carried: list[str]  # the digests of the corpora that come with it; the others are in the store


_PAYLOAD = TypeAdapter(JobPayload)


def check_out(out: str) -> None:
    if "://" not in out and not out.startswith("/"):
        raise InputError(
            f"{out} would be inside the job's temporary folder, and be deleted with it. Give a full path "
            "that every node shares, or a URL like s3://bucket/path."
        )
    Folder.at(out)


def submit(client: Any, study: Study, plan: Plan, corpora: list[Corpus], out: str) -> str:
    """Returns the job's id."""
    place = str(Folder.at(out))
    for job in jobs(client):
        if job.metadata[MARK] == place and not job.status.is_terminal():
            raise InputError(
                f"The job {job.submission_id} is already writing to {place}. Follow it, or stop it."
            )
    corpora = list({corpus.digest: corpus for corpus in corpora}.values())
    with tempfile.TemporaryDirectory() as temporary:
        folder = Folder(Path(temporary))
        shutil.copytree(_PACKAGE, folder.path / "scaling", ignore=shutil.ignore_patterns("__pycache__"))
        if not _pack(corpora, folder / "corpora"):
            _send_ahead(plan, corpora, out)
            corpora = []
        payload = JobPayload(study, plan, place, [corpus.digest for corpus in corpora])
        folder.write("payload.json", _PAYLOAD.dump_json(payload, exclude_unset=True))
        return client.submit_job(
            entrypoint="python -m scaling job conduct",
            submission_id=f"scaling-{secrets.token_hex(4)}",
            runtime_env={"working_dir": temporary},
            metadata={MARK: place},
        )


def _pack(corpora: list[Corpus], folder: Folder) -> bool:
    """Whether they are small enough to travel with the job. If so, they are now in the folder."""
    if sum(corpus.stored_bytes for corpus in corpora) > _MOST_CARRIED:
        return False
    for corpus in corpora:
        corpus.copy_to(folder / corpus.digest)
    if sum(file.stat().st_size for file in folder.path.rglob("*")) > _MOST_CARRIED:  # that was an estimate
        folder.clear()
        return False
    return True


def _send_ahead(plan: Plan, corpora: list[Corpus], out: str) -> None:
    store = Store.at(out, plan.name)
    if not store.root.bucket and not store.root.path.parent.is_dir():
        raise InputError(
            f"The corpora are over {_MOST_CARRIED / 1e6:.0f} MB, too large to travel with a job, and this "
            f"machine does not have {out} to put them in. Use a bucket, or `scaling run --address auto` "
            "inside the cluster."
        )
    store.create(plan.name)
    logger.info(f"Writing the corpora to {store.root}, since they are too large to travel with the job")
    store.keep_corpora(corpora)


def unpack() -> tuple[JobPayload, list[Corpus]]:
    """In the job's working directory."""
    folder = Folder(Path.cwd())
    if (content := folder.read("payload.json")) is None:
        raise InputError("This command is for jobs that `scaling submit` has made.")
    payload = _PAYLOAD.validate_json(content)
    return payload, [
        corpus for digest in payload.carried if (corpus := Corpus.open(folder / "corpora" / digest))
    ]


def jobs(client: Any) -> list[Any]:
    """The cluster's studies, oldest first."""
    ours = [job for job in client.list_jobs() if MARK in (job.metadata or {})]
    return sorted(ours, key=lambda job: job.start_time or 0)
