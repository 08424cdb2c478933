"""The formats that need no adapter: plain tables, sheets of parameters, HDF5 and .xvg."""
