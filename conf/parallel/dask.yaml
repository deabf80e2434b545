# The workers of a running Dask scheduler, at parallel.address=tcp://HOST:PORT.
backend: dask
address: null
