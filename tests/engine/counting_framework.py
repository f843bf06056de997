"""The smallest framework that the Python runner can measure: each token is the one before it, plus one.

FAULT makes it misbehave: `drifts` changes its tokens between generations, `dies` kills it in a step, and
`forks` has it start a worker and then run out of memory.
"""

import os
import signal

from nightbench_runner import measure, serve


class CountingSession:
    vocabulary = 100
    generations = 0

    def set_prompt(self, prompt):
        self.prompt = prompt

    def generate(self, steps, on_token):
        self.generations += os.environ.get("FAULT") == "drifts"
        self.chosen = [[row[-1] + self.generations for row in self.prompt]]
        on_token()
        while len(self.chosen) < steps:
            self.step()
            on_token()

    def step(self):
        if os.environ.get("FAULT") == "dies":
            os.kill(os.getpid(), signal.SIGTERM)
        if os.environ.get("FAULT") == "forks":
            if os.fork() == 0:
                signal.pause()
            raise MemoryError("no room")
        self.chosen.append([token + 1 for token in self.chosen[-1]])

    def synchronize(self):
        pass

    def end_generation(self, token_times):
        return self.chosen, True

    def after_timing(self):
        pass

    def follow(self, prompt, steps, choose):
        raise NotImplementedError("it is never scored")

    def logits_after(self, tokens, prefill):
        return [float(token) for token in range(self.vocabulary)]


serve(lambda job: measure(CountingSession(), job))
