"""A task is a graph with a start, a goal and a deadline."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from scaling.errors import InputError
from scaling.measures.achievement.actor import World

MAX_DEADLINE = 1_000_000


@dataclass(frozen=True)
class Task:
    """Nodes are numbers. An action without an edge does nothing or, if `strict`, ends the task."""

    name: str = field(compare=False)
    world: World
    edges: tuple[tuple[int, int, int], ...]  # from, action, to
    shows: tuple[tuple[int, ...], ...]  # the symbols shown on arriving at each node
    start: int
    goal: int
    deadline: int  # in steps
    seconds: float | None = None  # a second deadline, on the actor's own time
    strict: bool = False
    nodes: tuple[str, ...] = ()  # their names, which tell it from another task of the same shape

    def __post_init__(self) -> None:
        if self.start == self.goal:
            raise InputError(f"The task {self.name!r} starts at its goal. Give it something to do.")
        if self.start not in self.distances:
            raise InputError(
                f"The goal of the task {self.name!r} cannot be reached from its start. Add the missing edge."
            )
        if not self.distances[self.start] <= self.deadline <= MAX_DEADLINE:
            raise InputError(
                f"The goal of the task {self.name!r} is {self.distances[self.start]} steps away, so its "
                f"deadline must be from that to {MAX_DEADLINE:,}."
            )
        if len(self.moves) < len(set(self.edges)):
            raise InputError(
                f"In the task {self.name!r}, one action leads from one node to two. Give them different "
                "actions."
            )

    @classmethod
    def spoken(
        cls,
        name: str,
        symbols: tuple[str, ...],
        prompt: Sequence[int],
        answer: Sequence[int],
        seconds: float | None = None,
    ) -> "Task":
        """A chain with a node for each symbol of the answer. The first wrong one ends it."""
        edges = tuple((node, symbol, node + 1) for node, symbol in enumerate(answer))
        shows = (tuple(prompt), *((symbol,) for symbol in answer))
        return cls(
            name,
            World(symbols, symbols, (0.0, 1.0), spoken=True),
            edges,
            shows,
            0,
            len(answer),
            len(answer),
            seconds,
            strict=True,
        )

    @cached_property
    def moves(self) -> dict[tuple[int, int], int]:
        return {(source, action): target for source, action, target in self.edges}

    @cached_property
    def distances(self) -> dict[int, int]:
        """The steps to the goal from each node that has a way there, the nearest first."""
        sources, found, frontier = defaultdict(list), {self.goal: 0}, [self.goal]
        for source, _, target in self.edges:
            sources[target].append(source)
        for node in frontier:
            for source in sources[node]:
                if source not in found:
                    found[source] = found[node] + 1
                    frontier.append(source)
        return found

    @cached_property
    def shortest(self) -> dict[int, list[tuple[int, int]]]:
        """From each node, the actions that begin a shortest path, with where they lead."""
        found = defaultdict(list)
        for source, action, target in self.edges:
            if target in self.distances and self.distances[target] == self.distances[source] - 1:
                found[source].append((action, target))
        return found

    def score(self, reached: Collection[int]) -> float:
        """The fraction of a shortest path's nodes, after the start, that were reached, on the best path."""
        ahead: dict[int, int] = {}
        for node in self.distances:
            ahead[node] = max(
                (ahead[target] + (target in reached) for _, target in self.shortest[node]), default=0
            )
        return ahead[self.start] / self.distances[self.start]
