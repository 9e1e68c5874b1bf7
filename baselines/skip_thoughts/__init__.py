"""Skip-thought vectors (Kiros et al., 2015): the encoder, its trainer and the published weights."""
