parameters:
  power: [50, 100]
  model: {choices: [kOmega, kEpsilon]}
time: {end: 10}
quantities:
  T: {column: T_probe, tolerance: 0.5, unit: K, measure: average, window: 50%}
