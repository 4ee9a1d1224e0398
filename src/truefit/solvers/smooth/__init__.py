"""Newton's method and its kin, for a smooth loss with an L2 penalty or none."""
