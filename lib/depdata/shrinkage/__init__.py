"""Many normal means, estimated together."""

from .normal_means import empirical_bayes, james_stein
from .spike_slab import SpikeSlabFit, fit_spike_slab

__all__ = ["SpikeSlabFit", "empirical_bayes", "fit_spike_slab", "james_stein"]
