parameters:
  rho: [0.7, 0.8]    # density, in Lennard-Jones units like all else
  Tq: [0.9, 1.4]     # the bath's temperature
time: {end: 40000}   # steps
quantities:          # each row is noisy, so ask for the average over the last half
  energy: {column: PotEng, measure: average, window: 50%, tolerance: 0.08}
  pressure: {column: Press, measure: average, window: 50%, tolerance: 0.4}
