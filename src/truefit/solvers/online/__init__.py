"""Learning a row or a batch at a time: stochastic gradient descent and the perceptron."""
