parameters:
  power: [50, 200]   # W
  speed: [1, 2]      # m/s
time: {end: 10}      # s of flow-time
quantities:
  outlet: {column: outlet-temperature, tolerance: 0.2, unit: K}   # from the report file
  temperature: {field: temperature, tolerance: 1, unit: K}        # from the exports
solver:
  adapter: fluent
