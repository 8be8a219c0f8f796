"""An IPython start-up file that adds STAN_SEED_SHIFT to every seed passed to Stan.

Another machine gives other draws from the same seed; this shows that the check cells would hold.
"""


def _shift_seeds():
    import os

    from cmdstanpy import CmdStanModel

    sample, shift = CmdStanModel.sample, int(os.environ["STAN_SEED_SHIFT"])

    def shifted(self, *args, seed=None, **kwargs):
        return sample(self, *args, seed=None if seed is None else seed + shift, **kwargs)

    CmdStanModel.sample = shifted


_shift_seeds()
