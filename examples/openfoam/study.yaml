parameters:
  T_heater: [303, 306]                     # K
  nu: {range: [2e-5, 3e-5], scale: log}    # m2/s
time: {end: 100}                           # s, as endTime in controlDict
quantities:
  T_mean: {column: volAverage(T), tolerance: 0.05, unit: K}
  T_probe: {column: "T:0", tolerance: 0.1, unit: K}   # probe 0 in the file T
