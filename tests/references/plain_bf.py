"""The reference machine and the built-in learners in plain Python: slow, and meant to be obviously right."""

from collections import defaultdict


class Luck:
    """SplitMix64."""

    def __init__(self, seed):
        self.state = seed

    def below(self, limit):
        self.state = z = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return ((z ^ z >> 31) >> 32) * limit >> 32


class Machine:
    def __init__(self, program, seed):
        self.program, self.luck, self.partner, opened = program, Luck(seed), {}, []
        self.tape, self.head, self.actions = [0] * 1024, 0, [0] * 32
        for place, letter in enumerate(program):
            if letter == "[":
                opened.append(place)
            elif letter == "]":
                self.partner[place], self.partner[opened[-1]] = opened[-1], place
                opened.pop()

    def cycle(self, action):
        program, tape, written, read, place = self.program, self.tape, [], 0, 0
        self.actions = [action - 2, *self.actions[:-1]]
        for _ in range(1000):
            if place == len(program) or len(written) == 3:
                break
            letter = program[place]
            if letter in "<>":
                self.head = (self.head + (1 if letter == ">" else -1)) % 1024
            elif letter in "+-":
                tape[self.head] = (tape[self.head] + (3 if letter == "+" else 1)) % 5 - 2
            elif letter == ",":
                tape[self.head], read = self.actions[read % 32], read + 1
            elif letter == ".":
                written.append(tape[self.head])
            elif letter == "%":
                tape[self.head] = self.luck.below(5) - 2
            elif (letter == "[") == (tape[self.head] == 0):
                place = self.partner[place]
            place += 1
        reward, observation, *_ = *written, 0, 0
        return 50.0 * reward, observation + 2, place < len(program) and len(written) < 3


class Agent:
    def __init__(self, name, seed):
        self.name, self.luck, self.last = name, Luck(seed), None
        self.epsilon = {"random": 1, "frequency": 0.07}.get(name, 0.04)
        self.values, self.traces, self.counts = [[0.0] * 5 for _ in range(5)], defaultdict(float), [0] * 5

    def act(self, state, reward):
        if self.name == "frequency":
            state = 0
            if self.last:
                did = self.last[1]
                self.counts[did] += 1
                self.values[0][did] += (reward - self.values[0][did]) / self.counts[did]
        here, best, ties = self.values[state], 0, 1
        for action in range(1, 5):
            if here[action] > here[best]:
                best, ties = action, 1
            elif here[action] == here[best]:
                ties += 1
                best = best if self.luck.below(ties) else action
        action = self.luck.below(5) if self.luck.below(2**30) < self.epsilon * 2**30 else best
        if self.name.startswith("q") and self.last:
            step = 0.5 * (reward + 0.6 * here[best] - self.values[self.last[0]][self.last[1]])
            decay = 0.6 * 0.5 if self.name == "q-lambda" and here[action] == here[best] else 0
            self.traces[self.last] += 1
            for (row, column), trace in self.traces.items():
                self.values[row][column] += step * trace
            self.traces = defaultdict(
                float, {key: trace * decay for key, trace in self.traces.items() if decay and trace > 1e-12}
            )
        self.last = state, action
        return action


def score(name, program, seeds, cycles):
    """The mean reward over both signs."""
    total = 0
    for sign in (1, -1):
        machine, agent, reward, observation = Machine(program, seeds[0]), Agent(name, seeds[1]), 0, 2
        for _ in range(cycles):
            reward, observation, _ = machine.cycle(agent.act(observation, reward))
            reward *= sign
            total += reward
    return total / (2 * cycles)
