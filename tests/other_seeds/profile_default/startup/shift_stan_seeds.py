"""Add STAN_SEED_SHIFT to every seed passed to Stan. conftest.py runs this in tests and notebooks.

Another machine gives other draws from the same seed; this shows that the tests would still pass.
"""


def _shift_seeds():
    import os
    from dataclasses import replace

    from depdata.stan import Sampler

    run, shift = Sampler.run, int(os.environ["STAN_SEED_SHIFT"])

    def shifted(self, *args, **kwargs):
        sampler = self if self.seed is None else replace(self, seed=self.seed + shift)
        return run(sampler, *args, **kwargs)

    Sampler.run = shifted


_shift_seeds()
