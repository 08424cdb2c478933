parameters:
  power: [50, 100]
  rate: [0.2, 0.6]
time: {end: 10}
quantities:
  T: {tolerance: 0.5, unit: K}
stopping: {risk: 5%, audit: 0}
surrogate: gaussian
training: {automatic: false}
solver: {watch: out.csv}
