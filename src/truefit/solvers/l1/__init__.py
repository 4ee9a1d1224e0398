"""Methods for an L1 term or bounds, whose zeros are exact."""
