"""`make bench`: whole public calls timed beside the peers in one run; see docs/speed.md."""
