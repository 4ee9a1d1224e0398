"""Methods for the losses of linear support vector machines."""
