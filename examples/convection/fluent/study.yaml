parameters:
  x_A: [0.2, 0.85]
  Q_A: [60, 140]
time: {end: 3600}
quantities:
  T: {column: temperature, measure: mean, tolerance: 3% of range, unit: K}
  u: {column: x-velocity, measure: mean, tolerance: 3% of range, unit: m/s}
  v: {column: y-velocity, measure: mean, tolerance: 3% of range, unit: m/s}
  p: {column: pressure, measure: mean, tolerance: 3% of range, unit: Pa}
stopping: {risk: 5%, audit: 0}
surrogate: world
world:
  mirror: {axis: x, negate: [u], about: {x_A: 0.5}}
  ambient: {T: 300}
training: {automatic: false}
solver: {watch: exports/export-*}
