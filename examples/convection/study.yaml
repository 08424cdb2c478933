parameters:
  x_A: [0.2, 0.85]   # where the heated disc is, in m
  Q_A: [60, 140]     # its power, in W a metre
time: {end: 3600}
quantities:          # the flow is chaotic, so ask for the mean error, not the largest
  T: {measure: mean, tolerance: 3% of range, unit: K}
  u: {measure: mean, tolerance: 3% of range, unit: m/s}
  v: {measure: mean, tolerance: 3% of range, unit: m/s}
  p: {measure: mean, tolerance: 3% of range, unit: Pa}
stopping: {risk: 5%, audit: 0}   # leave `audit` out in a real study
surrogate: world
world:               # these options suit this case, and not every case
  mirror: {axis: x, negate: [u], about: {x_A: 0.5}}
  ambient: {T: 300}
  solid_loss: [T]
training: {automatic: false}
solver: {watch: frames/frame-*.h5}
