"""The one writer of a batch: what the zoo has of it, what failed, and how far it has come."""

import logging
import time
from dataclasses import dataclass, field, replace
from datetime import timedelta

from task2vec.distances import symmetric_distance
from task2vec.embedding import Embedding
from task2vec.errors import Task2VecError
from task2vec.progress import Advance
from task2vec.zoo.entries import Origin
from task2vec.zoo.jobs import Job, Sampling
from task2vec.zoo.zoo import Zoo

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10
# Up to this distance, a stored task of unknown content is taken for the one that is given.
_SAME_TASK = 0.01


@dataclass
class BatchReport:
    """What a run of ``zoo embed`` or ``zoo evaluate`` did.

    Attributes:
        embedded: the tasks that were new or had changed.
        skipped: the tasks that the zoo had already.
        experts: the experts that were added or replaced.
        outcomes: how many pairs of a task and an expert were measured.
        failed: why each row that failed did.
        broken: why each expert that could not be measured could not.
    """

    embedded: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    experts: list[str] = field(default_factory=list)
    outcomes: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)


class Ledger:
    """Stores each task as soon as it is embedded, so that a kill loses none that is finished."""

    def __init__(self, zoo: Zoo, tasks: int, advance: Advance) -> None:
        self.report = BatchReport()
        self._zoo, self._advance = zoo, advance
        with zoo.store.reading() as records:
            self._origins = records.task_origins()
            self._method = records.method()
        self._total, self._finished, self._worked, self._images = tasks, 0, 0, 0
        self._start = self._last_line = time.monotonic()

    def sampling(self, max_samples: int | None, seed: int) -> Sampling:
        """Return how the tasks of this zoo are to be read."""
        if max_samples is not None and max_samples < 2:
            raise Task2VecError(f"--max-samples must be 2 or more, not {max_samples}.")
        return Sampling(self._method != "domain", max_samples, seed)

    def has(self, job: Job) -> bool:
        """Tell whether the zoo holds this very task, and note it as skipped if so."""
        name = job.row.name
        stored = self._origins.get(name)
        if stored is None or stored.fingerprint != job.origin.fingerprint:
            return False
        if stored != job.origin:
            with self._zoo.store.writing() as records:
                records.set_origin(name, job.origin)
        self.report.skipped.append(name)
        return True

    def store(self, name: str, origin: Origin, embedding: Embedding | Exception) -> bool:
        """Keep a task in place of an earlier state of it, or note its error. Tell if it is kept."""
        stored = self._origins.get(name)
        if isinstance(embedding, Exception):
            self.fail(name, embedding)
            return False
        if stored and stored.fingerprint is None:
            if symmetric_distance(self._zoo.embedding(name).fisher, embedding.fisher) > _SAME_TASK:
                remedy = "Choose another name, or remove that one with `task2vec zoo remove`."
                self.fail(name, Task2VecError(f"The zoo has another task of this name. {remedy}"))
                return False
        elif stored:
            logger.info("%s has changed, so its embedding and outcomes are replaced.", name)
        embedding = replace(embedding, task=replace(embedding.task, name=name))
        with self._zoo.store.writing() as records:
            records.add_task(name, embedding, **origin._asdict(), replace=True)
        self.report.embedded.append(name)
        return True

    def fail(self, name: str, error: Exception) -> None:
        """Report a row, which ends its part in the run."""
        self.report.failed[name] = (str(error) or type(error).__name__).splitlines()[0]
        logger.warning("Failed %s: %s", name, self.report.failed[name])
        self.finish()

    def finish(self, images: int = 0) -> None:
        """Count a task as over, with the images that were worked on, and show the pace."""
        self._advance(1)
        self._finished += 1
        self._worked += images > 0
        self._images += images
        now = time.monotonic()
        if not self._worked:
            self._start = now
        elif now - self._last_line > _SECONDS_BETWEEN_LINES and self._finished < self._total:
            self._last_line, spent = now, now - self._start
            left = timedelta(seconds=round(spent * (self._total - self._finished) / self._worked))
            logger.info(
                "%d of %d tasks, %.0f images a second, %s left.",
                *(self._finished, self._total, self._images / spent, left),
            )
