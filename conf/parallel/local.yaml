# Worker processes on this machine; `jobs` says how many.
backend: local
address: null
