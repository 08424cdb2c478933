"""A GRU encoder and decoder.

After Humbird, Peterson and McClarren, "Predicting the time-evolution of multi-physics systems
with sequence-to-sequence models": two stacked GRUs read the prefix into a latent vector, and two
more unroll it. Here a step covers a patch of times, and the decoder is given the latent vector
and the time in place of its own last output, so that a run is ten steps and not hundreds.
"""
