"""`Work` as Dask's tasks. Dask places them, moves and spills their data, and runs lost ones again.

This process, the driver, holds numbers for each row and pair. The texts and vectors stay with the
workers.
"""

import contextlib
import functools
import hashlib
import logging
import operator
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import dask
import dask.array as da
import distributed
import numpy as np
from dask.delayed import Delayed
from distributed.protocol import deserialize_bytes, serialize_bytes

from smd_jax.base import InputError, errors
from smd_jax.base.progress import Advance
from smd_jax.matching import work
from smd_jax.matching.cluster import tasks
from smd_jax.matching.cluster.scattered import Scattered
from smd_jax.matching.work import Held, Later
from smd_jax.storage import job_folder
from smd_jax.text.input_warnings import InputWarnings
from smd_jax.text.postings import IndexPairs, Indices, numbered

_log = logging.getLogger(__name__)

_SECONDS_TO_CONNECT = 10
_FEWEST_PAIRS, _MOST_PAIRS = 512, 500_000  # In a task.
_LARGE, _BYTES_IN_A_GRAPH = 2**16, 2**27


class _Call(NamedTuple):
    """`key` is a digest of this call and all before it, so a job that runs again meets the same."""

    key: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class ClusterWork(work.Work):
    """`scheduler` is an address or a `distributed.Client`.

    Attributes:
        steps: Where the results of calls are saved, if anywhere.
        tasks: Into how many a step is split at least.
    """

    def __init__(self, scheduler: Any) -> None:
        self._client = (
            scheduler if isinstance(scheduler, distributed.Client) else self._connect(scheduler)
        )
        self._run, self._trail = uuid.uuid4().hex[:8], hashlib.blake2b(digest_size=12)
        self._shared: dict[int, tuple[Any, Delayed]] = {}
        self._warned: set[str] = set()
        self.steps: Path | None = None
        with self._failures():
            if not self._client.nthreads():
                _log.warning("The scheduler has no workers yet. Waiting for one.")
                self._client.wait_for_workers(1)
            self.tasks = 2 * sum(self._client.nthreads().values())
            theirs = self._client.run(metadata.version, "smd-jax", on_error="return")
        for worker, release in theirs.items():
            if release != (ours := metadata.version("smd-jax")):
                has = f"smd-jax {release}" if isinstance(release, str) else "no smd-jax"
                raise InputError(f"The worker at {worker} has {has}. Install {ours} everywhere.")

    def take(self, held: Held, rows: Indices | slice) -> Later:
        return held[rows].later() if isinstance(held, Scattered) else super().take(held, rows)

    def call(self, function: Callable[..., Any], *arguments: Later) -> _Call:
        self._trail.update(getattr(function, "func", function).__qualname__.encode())
        for array in _arrays(arguments):
            self._trail.update(array.tobytes())
        return _Call(self._trail.hexdigest(), function, arguments)

    def results(self, calls: Iterable[_Call]) -> Iterator[Any]:
        """To be saved, they must be arrays, or lists and tuples of plain values."""
        calls = iter(calls)
        while some := [self._task(call, True) for call in _one_graph(calls)]:
            with self._failures():
                futures = self._client.compute(some)[::-1]
            while futures:
                with self._failures():
                    outcome = futures.pop().result()
                yield self._told(outcome)

    def later(self, calls: Iterable[_Call]) -> list[Later]:
        return [_part(self._task(call, False), 0) for call in calls]

    def kept(self, calls: Iterable[_Call], saved: bool = False) -> tuple[list[Delayed], list[Any]]:
        """Of the two values that each call gives, the first stays there and the second comes."""
        with self._failures():
            outcomes = self._client.persist([self._task(call, saved) for call in calls])
            rest = self._client.gather(self._client.compute(list(map(_delayed(_rest), outcomes))))
        return [_part(_part(x, 0), 0) for x in outcomes], list(map(self._told, rest))

    def stacked(
        self, function: Callable[..., np.ndarray], texts: Held, size: int | None, advance: Advance
    ) -> Held:
        described = functools.partial(_described, function, size)
        parts = work.slices(len(texts), size * 16) if size else work.blocks(len(texts))
        arrays, forms = self.kept((self.call(described, self.take(texts, x)) for x in parts), True)
        advance(len(texts))
        return self.scattered(arrays, *zip(*forms, strict=True))

    def scattered(
        self, parts: Sequence[Delayed], shapes: Sequence[tuple[int, ...]], kinds: Sequence[str]
    ) -> Scattered:
        each = zip(parts, shapes, kinds, strict=True)
        with self._failures():
            whole = self._client.persist(da.concatenate([da.from_delayed(*one) for one in each]))
        return Scattered(self, whole, range(len(whole)))

    def joined(self, first: Held, second: Held) -> Held:
        return first.followed_by(second)

    def by_pairs(
        self,
        function: Callable[..., Any],
        held: tuple[Held, Held | None],
        pairs: IndexPairs,
        beside: Sequence[np.ndarray],
        most: int,
        advance: Advance,
    ) -> Any:
        size = min(max(-(-len(pairs) // self.tasks), _FEWEST_PAIRS), _MOST_PAIRS, most)
        parts, of_part = (
            work.slices(len(pairs), size),
            functools.partial(tasks.of_pairs, function, most),
        )

        def call(rows: slice) -> _Call:
            used, local = numbered(pairs[rows])
            self._trail.update(used.tobytes())
            given = (None if x is None else self.take(x, used) for x in held)
            return self.call(of_part, *given, local, *(x[rows] for x in beside))

        found = []
        for rows, result in zip(parts, self.results(map(call, parts)), strict=True):
            found.append(result)
            advance(rows.stop - rows.start)
        return work.joined(found)

    def fetch(self, value: Later) -> Any:
        with self._failures():
            return self._client.compute(value).result() if isinstance(value, Delayed) else value

    def _task(self, call: _Call, saved: bool) -> Delayed:
        """One that was saved is only read, so Dask drops all that led to it."""
        file = self.steps / call.key if self.steps and saved else None
        if file and file.exists():
            return _delayed(job_folder.load_step)(file)
        named = {"dask_key_name": f"{_name(call.function)}-{call.key}{self._run}"}
        given = (x if isinstance(x, Delayed) else _literal(x) for x in call.arguments)
        flags = _literal(errors.named_flags())
        return _delayed(tasks.run)(file, flags, self._sent(call.function), *given, **named)

    def _sent(self, value: Any) -> Delayed:
        """What calls share goes to the cluster once, as bytes that the scheduler passes on."""
        if isinstance(value, functools.partial):
            keywords = {name: self._sent(x) for name, x in value.keywords.items()}
            return _delayed(functools.partial)(
                *map(self._sent, (value.func, *value.args)), **keywords
            )
        if id(value) not in self._shared:
            try:
                content = serialize_bytes(value, serializers=["pickle"], on_error="raise")
            except TypeError as error:
                raise InputError(f"A cluster needs a model that pickles ({error}).") from None
            sent = _delayed(deserialize_bytes)(content)
            with self._failures():
                self._shared[id(value)] = (
                    value,
                    self._client.persist(sent) if len(content) > _LARGE else sent,
                )
        return self._shared[id(value)][1]

    def _told(self, outcome: tasks.Outcome) -> Any:
        for message in outcome.warnings:
            if message not in self._warned:
                self._warned.add(message)
                _log.warning("%s", message)
        InputWarnings(*outcome.of_texts).report()
        return outcome.value

    def _connect(self, address: Any) -> distributed.Client:
        if not (isinstance(address, str) and address):
            raise InputError(f"{errors.option('scheduler')} must be an address, or a Dask client.")
        try:
            client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one with "
                "`dask scheduler`, and give the address that it prints."
            ) from None
        # A result may ask the cluster for more, such as its confidences, for as long as it lasts.
        weakref.finalize(self, client.close)
        return client

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        advice = "Run the job again, and it goes on from the shards in its folder."
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                yield
        except distributed.KilledWorker as error:
            cause = (
                f"Several workers died on one task ({error.task}), most likely for lack of memory"
            )
            raise InputError(f"{cause}. Give each more, or use smaller shards. {advice}") from None
        except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise InputError(
                f"The cluster has gone ({str(error).splitlines()[0]}). {advice}"
            ) from None


def _delayed(function: Callable[..., Any]) -> Any:
    return dask.delayed(function, pure=False)


def _literal(value: Any) -> Delayed:
    """Dask would otherwise search a long list for tasks."""
    return dask.delayed(value, name=f"value-{uuid.uuid4().hex}", traverse=False)


def _part(value: Delayed, place: int) -> Delayed:
    return _delayed(operator.getitem)(value, place)


def _rest(outcome: tasks.Outcome) -> tasks.Outcome:
    return outcome._replace(value=outcome.value[1])


def _described(function: Callable[..., np.ndarray], size: int | None, texts: list[str]) -> Any:
    found = work.HERE.stacked(function, texts, size, lambda _: None)
    return found, (found.shape, found.dtype.name)


def _name(function: Any) -> str:
    """For Dask's dashboard."""
    while isinstance(function, functools.partial):
        function = next(filter(callable, function.args[:1]), function.func)
    return function.__name__.strip("_")


def _arrays(arguments: Sequence[Any]) -> list[np.ndarray]:
    return [x for x in arguments if isinstance(x, np.ndarray) and x.dtype != object]


def _one_graph(calls: Iterator[_Call]) -> Iterator[_Call]:
    """As many as the scheduler should hold at once."""
    size = 0
    for call in calls:
        yield call
        if (size := size + sum(x.nbytes for x in _arrays(call.arguments))) > _BYTES_IN_A_GRAPH:
            return
